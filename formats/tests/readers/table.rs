use std::collections::BTreeSet;

use crate::runs::*;

#[test]
fn a_column_of_inputs_shows_a_repeated_task_only_if_it_is_surely_the_whole_task() {
    let tasks = |table: &str| {
        let cases = one(table).unwrap().cases.into_values();
        cases.filter_map(|case| case.print).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(tasks("case,Input,incumbent,candidate\na,Hi,0,1\nb,Hi,0,1\nc,Ho,0,1\nd,,0,1\n"), 2);
    assert_eq!(tasks("case,arm,input,score\na,old,Hi,0\na,new,Hi,1\n"), 1);
    assert_eq!(tasks("case,arm,input,score\na,old,Skill 1. Hi,0\na,new,Skill 2. Hi,1\n"), 0);
    assert_eq!(tasks("case,input,file,incumbent,candidate\na,Sum,a.pdf,0,1\nb,Sum,b.pdf,0,1\n"), 0);
}
