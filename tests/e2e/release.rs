//! The scripts that make a release, and the action that installs from one.

use crate::recipe::step_of;
use crate::shell::{Shell, binary, repository, text};

#[test]
fn the_action_installs_what_the_workflow_published_and_nothing_else() {
    let shell = Shell::empty();
    let [try_it, publish] =
        ["Try", "Publish"].map(|it| step_of(".github/workflows/release.yml", it));
    let notes = shell.sh(&format!(
        r#"export RUNNER_OS=Linux RUNNER_ARCH=X64 GITHUB_REF_NAME=v{version}
        mkdir -p dist target/dist tests; cp -R '{top}/tests/fixtures' tests
        printf '#!/bin/sh\nexec "%s" "$@"\n' '{binary}' >target/dist/evoledger
        chmod +x target/dist/evoledger
        {{ {try_it}
        }} >/dev/null; cd dist; gh() {{ echo "$9"; }}; {publish}"#,
        version = env!("CARGO_PKG_VERSION"),
        top = repository().display(),
        binary = binary().display(),
    ));
    let pinned = notes.rsplit(' ').next().unwrap();
    let install = |sha256: &str, system: &str| {
        let mut script = shell.program(repository().join(".github/install"));
        script.envs([("SHA256", sha256), ("RUNNER_OS", system), ("RUNNER_ARCH", "X64")]);
        script.env("RUNNER_TEMP", shell.path("")).env("GITHUB_PATH", shell.path("path"));
        script.env("RELEASE", format!("file://{}/", shell.path("dist").display()));
        text(&script.output().unwrap().stderr).to_owned()
    };
    assert_eq!(install(&format!("{}\n", pinned.to_uppercase()), "Linux"), "");
    assert!(shell.sh("$(cat path)/evoledger --version; rm path").starts_with("evoledger "));

    assert!(install("", "Linux").contains("not 64 hex digits"));
    assert!(install(pinned, "macOS").contains("has no evoledger-macOS-X64"));
    shell.sh("echo '# Changed' >>dist/evoledger-Linux-X64");
    assert!(install(pinned, "Linux").contains("evoledger-Linux-X64 has the SHA-256"));
    shell.sh("cd dist; sha256sum evoledger-* >SHA256SUMS");
    assert!(install(pinned, "Linux").contains("SHA256SUMS has the SHA-256"));
    assert!(!shell.path("path").exists());
}
