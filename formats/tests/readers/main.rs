//! The readers of eval results and cases, on files that real tools wrote and on small made-up ones.

mod cases;
mod cases_claude_plugin;
mod cases_found;
mod cases_promptfoo;
mod cases_skill_creator;
mod cases_tasks;
mod claude_plugin;
mod harbor;
mod inspect;
mod junit;
mod nested;
mod promptfoo;
mod runs;
mod skill_creator;
mod table;
