- key: recurs
  kind: fact
  question: Does the failure come again when the task is run again, and on similar tasks?
  chance: 0.6
  stake: 0.8
- key: followed
  kind: fact
  question: In the failed run, was this skill loaded, and did the agent do what it says?
  chance: 0.4
  stake: 0.8
- key: purpose
  kind: value
  question: What would a better result let you do that this one does not?
  chance: 0.5
  stake: 1
- key: inputs
  kind: fact
  after: [followed]
  question: Did every tool call work, and did the agent have the data that it needed?
  chance: 0.4
  stake: 0.8
- key: judged
  kind: fact
  after: [recurs, purpose]
  question: Was the result really bad for that purpose, or only scored so?
  chance: 0.2
  stake: 0.8
- key: rule
  kind: value
  after: [recurs, purpose]
  question: Should this be the behaviour on every such task, or was this one an exception?
  chance: 0.4
  stake: 0.8
- key: preserve
  kind: value
  after: [rule]
  question: What must not get worse, even for a gain here?
  chance: 0.3
  stake: 0.6
- key: worth
  kind: value
  after: [preserve]
  question: How small a gain would still be worth a longer skill?
  chance: 0.2
  stake: 0.3
