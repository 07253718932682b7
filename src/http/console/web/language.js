// Picks the console's language: the reader's choice, or else the browser's.

import { en } from "./en.js";
import { zh } from "./zh.js";

const KEY = "wecom-edge-language";

function chosen() {
  try {
    return localStorage.getItem(KEY);
  } catch {
    return null;
  }
}

const preferred = chosen() ?? navigator.languages.find((tag) => /^(zh|en)\b/.test(tag)) ?? "en";
const isChinese = preferred.startsWith("zh");

export const locale = isChinese ? "zh-CN" : "en";
export const t = isChinese ? zh : en;

export function switchLanguage() {
  localStorage.setItem(KEY, isChinese ? "en" : "zh");
  location.reload();
}

/** The word for a value from the API, or the value if there is none. @param {Record<string, string>} words @param {string} value */
export const word = (words, value) => (Object.hasOwn(words, value) ? words[value] : value);
