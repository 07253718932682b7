// Every page, by its address, with something that it must show in English and in Chinese.

import { api } from "./appliance.js";

/** @typedef {[string, string, string]} Expectation */

/** @param {import("./appliance.js").Appliance} demo @returns {Promise<Expectation[]>} */
export async function fullPages(demo) {
  const { items } = await api(demo, "/v1/inbox?q=wmCustomer155&matched=true");
  return [
    ["overview", "Last backup", "上次备份"],
    ["messages", "Answered privately", "已私信回复"],
    [`messages/${items.at(-1).seq}`, "Case 3", "分支 3"],
    ["outbox", "Trail, rule", "查看轨迹"],
    ["try", "Sandbox chat", "沙箱聊天"],
    ["rules", "VIP 1 or above", "VIP 1 及以上"],
    ["offers", "Sold out", "已领完"],
    ["groups", "秋茶特惠群", "秋茶特惠群"],
    ["groups/wrAutumnSale", "Stranger 300", "陌生人 300"],
    ["customers", "138****0000", "138****0000"],
    ["customers/wmCustomer155", "品鉴会认识", "品鉴会认识"],
    ["data", "Choose or drop", "选择或拖入"],
    ["people", "Active", "在职"],
    ["people/person000000", "budget.approve", "budget.approve"],
    ["departments", "零售事业群", "零售事业群"],
    ["departments/1003", "财务中心", "财务中心"],
    ["storms", "5,000", "5,000"],
    ["audit", "Signed in", "登录"],
    ["find?q=杭州", "杭州茶友会", "杭州茶友会"],
  ];
}

/** @type {Expectation[]} */
export const EMPTY_PAGES = [
  ["overview", "0 of 5 done", "已完成 0 / 5"],
  ["messages", "No messages yet", "还没有消息"],
  ["messages/1", "Not found", "未找到"],
  ["outbox", "Nothing has been sent yet", "还没有发出过消息"],
  ["try", "A dry run by the real rules", "按真实规则演练"],
  ["rules", "No rules yet", "还没有规则"],
  ["offers", "No offers yet", "还没有优惠"],
  ["groups", "No groups yet", "还没有客户群"],
  ["customers", "No customers yet", "还没有客户"],
  ["customers/wmNobody", "Nobody's friend", "不是任何员工的好友"],
  ["data", "Choose or drop", "选择或拖入"],
  ["people", "No staff yet", "还没有员工"],
  ["departments", "No departments yet", "还没有部门"],
  ["storms", "No storms yet", "还没有变更"],
  ["audit", "Signed in", "登录"],
  ["find?q=x", "Nothing matches", "没有匹配的结果"],
];
