//! What an auditor gets, checked by programs that share no code with the product.

use std::process::Output;

use evoledger_ledger::{Durability, FileStore};

use crate::shell::{Shell, repository, text};

const LOG: &str = ".evoledger/log.jsonl";

/// The demo's ledger, with a rotation, a motion, a revocation, a voided record and an erasure.
fn ledger() -> Shell {
    let shell = Shell::empty();
    shell.json("demo .");
    let keys = shell.path("../home/.config");
    std::fs::create_dir_all(&keys).unwrap();
    std::fs::rename(shell.path("example-keys"), keys.join("evoledger")).unwrap();
    for line in [
        "erase scan-07 -m 'A customer file name.' --yes",
        "member rotate example-reviewer",
        "member add second --role reviewer",
        "policy set pdf --approvals 2 --as example-reviewer",
        "member revoke example-agent --as example-reviewer",
        "member add helper --role agent --as second",
        "member add job --role ci --motion --as example-reviewer",
        "approve m-1 --as second",
    ] {
        shell.json(line);
    }
    shell.write(LOG, format!("{}{}", shell.read(LOG), Shell::new().read(LOG)));
    let foreign = shell.read(LOG).lines().count();
    shell.json(&format!("void {foreign} -m 'Pasted by mistake.' --as example-reviewer"));
    shell.write("kept", shell.out("checkpoint --as second"));
    shell
}

fn python(shell: &Shell, script: &str, args: &str) -> Output {
    shell.python(&format!("verifier/{script}")).args(args.split(' ')).output().unwrap()
}

/// Both verifiers must come to `passes`.
#[track_caller]
fn both(shell: &Shell, target: &str, passes: bool) {
    let theirs = python(shell, "verify.py", &format!("{target} kept"));
    let own = shell.run(&format!(
        "verify --checkpoint kept {} {target}",
        if target.ends_with(".zip") { "--bundle" } else { "--ledger" }
    ));
    assert_eq!(
        [theirs.status.code(), own.status.code()],
        [Some(if passes { 0 } else { 4 }); 2],
        "{theirs:?} {own:?}"
    );
}

#[test]
fn a_second_verifier_reads_packs() {
    let shell = ledger();
    FileStore::new(&shell.path(".evoledger"), Durability::Unsynced).pack().unwrap();
    both(&shell, ".evoledger", true);
    shell.sh("truncate -s -1 .evoledger/blobs/packs/*");
    both(&shell, ".evoledger", false);
}

#[test]
fn a_second_verifier_accepts_a_real_ledger_and_rejects_tampered_ones() {
    let shell = ledger();
    both(&shell, ".evoledger", true);
    let log = shell.read(LOG);
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    for tampered in [
        log.replacen("\"override\"", "\"evidence\"", 1),
        lines[..lines.len() - 1].concat(),
        [&lines[..4], &lines[5..]].concat().concat(),
        [&lines[..4], &[lines[5], lines[4]], &lines[6..]].concat().concat(),
    ] {
        shell.write(LOG, tampered);
        both(&shell, ".evoledger", false);
    }
    shell.write(LOG, &log);
    let version = shell.json("skills")[0]["hash"].as_str().unwrap().to_owned();
    let blob = format!(".evoledger/blobs/{}/{}", &version[..2], &version[2..]);
    shell.write(&blob, shell.read(&blob) + " ");
    both(&shell, ".evoledger", false);
    std::fs::remove_file(shell.path(&blob)).unwrap();
    both(&shell, ".evoledger", false);
}

#[test]
fn a_second_verifier_accepts_a_real_bundle_and_rejects_tampered_ones() {
    let shell = ledger();
    for filter in ["--skill pdf --action override", "--since 1d", "--since 6 --until 17"] {
        shell.json(&format!("export --out real.zip {filter} --as second"));
        both(&shell, "real.zip", true);
    }
    for edit in [
        "true",
        "sed -i 2d rows.jsonl",
        "sed -i '$d' log.jsonl",
        "sed -i 2s/$/0/ checkpoint.txt",
        "echo >> $(ls blobs/*/* | head -n 1)",
    ] {
        let script = format!(
            "rm -rf x; python3 -m zipfile -e real.zip x; cd x; {edit}; python3 -m zipfile -c \
             ../again.zip *"
        );
        assert!(shell.program("sh").args(["-ec", &script]).status().unwrap().success());
        both(&shell, "again.zip", edit == "true");
    }
}

#[test]
fn exported_json_fits_the_committed_schemas() {
    let shell = ledger();
    let rows = shell.json("audit").as_array().unwrap().len();
    for format in ["csv", "jsonl", "ocsf"] {
        assert_eq!(
            shell.json(&format!("export --format {format} --out out.{format}"))["rows"],
            rows
        );
    }
    shell.json("export --out out.zip --as second");
    assert!(
        shell
            .program("python3")
            .args(["-m", "zipfile", "-e", "out.zip", "x"])
            .status()
            .unwrap()
            .success()
    );
    for (args, values) in [
        ("row out.jsonl", rows),
        ("row x/rows.jsonl", rows),
        ("ocsf out.ocsf", rows),
        ("manifest out.csv.manifest.json", 1),
        ("bundle x/bundle.json", 1),
        (&format!("log {LOG}"), shell.read(LOG).lines().count()),
    ] {
        let output = python(&shell, "validate.py", args);
        assert_eq!(
            text(&output.stdout).trim(),
            values.to_string(),
            "{args}: {}",
            text(&output.stderr)
        );
    }
    assert!(!python(&shell, "validate.py", "ocsf out.jsonl").status.success());
    let sum = shell.program("sha256sum").arg("out.csv").output().unwrap().stdout;
    assert!(shell.read("out.csv.manifest.json").contains(&text(&sum)[..64]));
}

#[test]
fn the_auditors_guide_runs() {
    let page = std::fs::read_to_string(repository().join("docs/auditors.md")).unwrap();
    let script: String =
        page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let shell = Shell::new();
    shell.json("archive pdf -m Unused.");
    let output = shell.program("bash").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    crate::terminal::assert_screen("auditor", text(&output.stdout));
}
