import js from "@eslint/js";

const globals = { Buffer: "readonly", process: "readonly", URLSearchParams: "readonly" };

export default [js.configs.recommended, { languageOptions: { globals } }];
