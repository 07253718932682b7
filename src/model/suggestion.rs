//! The prompt that asks a group's owner to answer, where the channel cannot.

use serde::{Deserialize, Serialize};

/// So that the prompt can be read on a phone. The console has the rest.
const MAX_ANSWERS: usize = 5;
const MAX_ASKERS: usize = 5;

/// One customer's question, and the answer that the rules would give.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    /// The names of the group and of the customer.
    pub group: String,
    pub asker: String,
    pub question: String,
    pub answer: String,
    /// The owner will post the answer as plain text, so markdown is flattened first.
    pub is_markdown: bool,
}

impl Suggestion {
    /// One text for the suggestions of one group. Those with the same answer stand together.
    pub fn prompt<'a>(all: impl IntoIterator<Item = &'a Self>) -> String {
        let mut by_answer: Vec<Vec<&Self>> = Vec::new();
        let (mut group, mut left_out) = ("", 0);
        for suggestion in all {
            group = &suggestion.group;
            match by_answer.iter().position(|same| same[0].answer == suggestion.answer) {
                Some(at) => by_answer[at].push(suggestion),
                None if by_answer.len() < MAX_ANSWERS => by_answer.push(vec![suggestion]),
                None => left_out += 1,
            }
        }
        let mut prompt = format!("客户群「{group}」有提问，请到群里回复。");
        for same in by_answer {
            prompt.push('\n');
            for Self { asker, question, .. } in same.iter().take(MAX_ASKERS) {
                prompt += &format!("\n{asker}：{question}");
            }
            if same.len() > MAX_ASKERS {
                prompt += &format!("\n……共 {} 条同类提问", same.len());
            }
            prompt += &format!("\n建议回复：{}", same[0].answer);
        }
        if left_out > 0 {
            prompt += &format!("\n\n另有 {left_out} 条提问，见控制台的消息页。");
        }
        prompt
    }
}
