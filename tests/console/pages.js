// Every page, by its address, with something that it must show in English and in Chinese.

import { api } from "./appliance.js";

/** @typedef {[string, string, string]} Expectation */

/** @param {import("./appliance.js").Appliance} demo @returns {Promise<Expectation[]>} */
export async function fullPages(demo) {
  const { items } = await api(demo, "/v1/inbox?q=wmCustomer155&matched=true");
  return [
    ["overview", "Last backup", "上次备份"],
    ["messages", "Answered privately", "已私发回复"],
    [`messages/${items.at(-1).seq}`, "Case 3", "分支 3"],
    ["messages?q=wmCustomer011", "Servicer's reply", "接待人员的回复"],
    ["messages?q=wmCustomer012", "[Voice]", "[语音]"],
    ["outbox", "Trail, rule", "查看处理记录"],
    ["try", "Sandbox chat", "模拟聊天"],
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
  ["overview", "WeCom refuses a secret", "企业微信拒绝了 Secret"],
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
  ["people", "No employees yet", "还没有员工"],
  ["departments", "No departments yet", "还没有部门"],
  ["storms", "No storms yet", "还没有变更"],
  ["audit", "Signed in", "登录"],
  ["find?q=x", "Nothing matches", "没有匹配的结果"],
];
