//! Built-in small talk. It serves as examples of text that has no intent.

use super::ngrams::Vocabulary;
use super::sparse::SparseVector;

/// One topic on each line, with its phrases separated by `|`. A language model wrote them.
const TOPICS: &str = include_str!("small_talk.txt");
/// The cosine similarity at which an intent's example counts as the same as a phrase.
const SAME_PHRASE_SIMILARITY: f32 = 0.75;

pub fn all_phrases<'a>() -> impl Iterator<Item = &'a str> {
    TOPICS.split(['|', '\n'])
}

/// Leaves out each topic that an intent's example also covers, so that a greeting can be an intent.
pub fn phrases_unlike(examples: &[SparseVector], vocabulary: &Vocabulary) -> Vec<&'static str> {
    let is_an_example = |phrase: &str| {
        let features = vocabulary.features(phrase);
        examples.iter().any(|example| example.dot(&features) >= SAME_PHRASE_SIMILARITY)
    };
    TOPICS
        .lines()
        .filter(|topic| !topic.split('|').any(is_an_example))
        .flat_map(|topic| topic.split('|'))
        .collect()
}
