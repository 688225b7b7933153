//! An episode's questions, and which of them can be asked now.

use std::collections::BTreeSet;

use evoledger_schemas::episode::{Node, Questions};
use evoledger_schemas::{Name, ProseHash, Seq};
use serde::{Deserialize, Serialize};

use crate::ListedText;
use crate::gate::EPS;

/// One question in a tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// The question's place in the tree, and its estimates.
    pub node: Node,
    /// The question's wording.
    pub text: ListedText,
    /// The record that settled the question, and the answer.
    pub answer: Option<(Seq, ProseHash)>,
}

/// Questions with prerequisites. A settled question's prerequisites are all settled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree(Vec<Question>);

impl Question {
    /// What the question's answer is expected to be worth.
    pub fn value(&self) -> f64 {
        self.node.chance * self.node.stake
    }
}

impl Tree {
    /// Every question, in the order that they were first posed.
    pub fn questions(&self) -> &[Question] {
        &self.0
    }

    /// The question with this key.
    pub fn get(&self, key: &Name) -> Option<&Question> {
        self.0.iter().find(|question| question.node.key == *key)
    }

    /// Whether there is such a question, and it has an answer.
    pub fn is_settled(&self, key: &Name) -> bool {
        self.get(key).is_some_and(|question| question.answer.is_some())
    }

    /// The open questions whose prerequisites are settled.
    pub fn frontier(&self) -> impl Iterator<Item = &Question> {
        self.0
            .iter()
            .filter(|q| q.answer.is_none() && q.node.after.iter().all(|key| self.is_settled(key)))
    }

    /// What asking the frontier is expected to be worth.
    pub fn value(&self) -> f64 {
        self.frontier().map(Question::value).fold(0.0, |sum, value| sum + value)
    }

    /// Whether asking the frontier is expected to be worth more than it costs.
    pub fn is_worth_asking(&self, cost: f64) -> bool {
        self.value() > cost + EPS
    }

    /// A question and all that depends on it.
    pub fn dependents(&self, key: &Name) -> BTreeSet<Name> {
        let mut found = BTreeSet::from([key.clone()]);
        let mut queue = vec![key];
        while let Some(key) = queue.pop() {
            let nodes = self.0.iter().map(|question| &question.node);
            queue.extend(
                nodes
                    .filter(|n| n.after.contains(key) && found.insert(n.key.clone()))
                    .map(|n| &n.key),
            );
        }
        found
    }

    /// A question that depends on itself.
    pub fn cycle(&self) -> Option<&Name> {
        let mut nodes = self.0.iter().map(|question| &question.node);
        let is_in_cycle = |node: &&Node| {
            let dependents = self.dependents(&node.key);
            node.after.iter().any(|key| dependents.contains(key))
        };
        nodes.find(is_in_cycle).map(|node| &node.key)
    }

    /// Adds questions, in place of any with the same keys.
    pub fn pose(&mut self, questions: &Questions) {
        for (position, node) in questions.nodes.iter().enumerate() {
            let question = Question {
                node: node.clone(),
                text: ListedText { list: questions.texts, position },
                answer: None,
            };
            match self.0.iter_mut().find(|old| old.node.key == node.key) {
                Some(old) => *old = question,
                None => self.0.push(question),
            }
        }
    }

    /// Gives a question its answer.
    pub fn settle(&mut self, key: &Name, answer: (Seq, ProseHash)) {
        if let Some(question) = self.0.iter_mut().find(|question| question.node.key == *key) {
            question.answer = Some(answer);
        }
    }

    /// Opens a question and all that depends on it. Returns those that had been settled.
    pub fn reopen(&mut self, key: &Name) -> Vec<Name> {
        let dependents = self.dependents(key);
        let affected = self.0.iter_mut().filter(|q| dependents.contains(&q.node.key));
        affected.filter_map(|q| q.answer.take().map(|_| q.node.key.clone())).collect()
    }
}
