//! Every bound in the product. `docs/limits.md` is tested against these.

const MIB: u64 = 1024 * 1024;

/// The largest file in a skill, and the largest piece of evidence.
pub const FILE_BYTES: u64 = 64 * MIB;
/// All of one skill's files together.
pub const SKILL_BYTES: u64 = 256 * MIB;
/// Files and links in one skill.
pub const SKILL_FILES: usize = 10_000;
/// Components of a path inside a skill, and of a skill's path inside its root.
pub const PATH_DEPTH: usize = 32;
/// The length of a path inside a skill or a root, and of a link's target.
pub const PATH_BYTES: usize = 1024;
/// One component of a path: what common file systems can store.
pub const FILE_NAME_BYTES: usize = 255;
/// Folders searched for skills in one root.
pub const ROOT_FOLDERS: usize = 100_000;
/// One line of the log.
pub const RECORD_BYTES: u64 = 8 * MIB;
/// A reason, a rationale or a note.
pub const PROSE_BYTES: u64 = MIB;
/// Pieces of evidence on one candidate.
pub const EVIDENCE_ITEMS: usize = 100;
/// The name of a member, a root or a personality.
pub const NAME_CHARS: usize = 64;
/// How many records back a repeated request id is recognised.
pub const RECENT_REQUESTS: u64 = 1_000;
/// How far a clock may be behind the last record before a write is refused.
pub const CLOCK_SKEW_MS: i64 = 5 * 60 * 1000;
/// The largest file that is compared or merged line by line.
pub const DIFF_BYTES: u64 = 4 * MIB;
/// Cases in one run, and in one cases file.
pub const RUN_CASES: usize = 20_000;
/// Trials of one case in one arm of one run.
pub const CASE_TRIALS: usize = 1_000;
/// What one member of a compressed eval file may unpack to.
pub const UNPACKED_BYTES: u64 = 256 * MIB;
/// What a runner or a scorer may answer.
pub const OUTPUT_BYTES: u64 = 4 * MIB;
/// Questions in one episode's tree.
pub const QUESTIONS: usize = 200;
/// Rounds in one improvement loop.
pub const ROUNDS: u32 = 1_000;
/// Patterns, pieces of feedback and earlier rejections in one work request, each.
pub const LESSONS: usize = 50;
/// One AVOID item that is added to a gene.
pub const AVOID_CHARS: usize = 200;
/// Archives inside archives that a search for erasure opens.
pub const ARCHIVE_DEPTH: usize = 4;
/// How many times its own size a bundle or an eval file may unpack to, beyond one file's limit.
pub const BUNDLE_RATIO: u64 = 200;
/// Cells in one table.
pub const TABLE_CELLS: usize = 2_000_000;
/// Values in one JSON or XML file, where an object or a list counts as several.
pub const DOCUMENT_VALUES: usize = 8_000_000;
/// Files that are kept of those which an agent writes in one attempt.
pub const WORK_FILES: usize = 200;
/// The text that is kept of those files, together.
pub const WORK_BYTES: u64 = MIB;
