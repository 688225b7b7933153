//! The readers of eval results and cases, on files that real tools wrote and on small made-up ones.

mod cases;
mod claude_plugin;
mod harbor;
mod inspect;
mod junit;
mod nested;
mod promptfoo;
mod runs;
mod skill_creator;
