//! Many machines on one PostgreSQL ledger.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::postgres::{PASSWORD, Server};
use crate::shell::{Shell, repository, text};

fn guide(language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository().join("docs/postgres.md")).unwrap();
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

fn with_password(shell: Shell) -> Shell {
    shell.write("../home/.pgpass", format!("127.0.0.1:*:*:*:{PASSWORD}\n"));
    shell
}

/// An admin whose file ledger has moved to the server, and a machine that has joined as `writer`.
fn shared(server: &Server) -> (Shell, Shell) {
    let (admin, machine, steps) =
        (with_password(Shell::new()), with_password(Shell::empty()), guide("sh"));
    admin.sh(&format!("OWNER_URL={}\n{}", server.url("owner"), steps[0]));
    server.sql(&guide("sql")[0]);
    for role in ["writer", "eraser"] {
        server.sql(&format!("CREATE USER {role} PASSWORD '{PASSWORD}' IN ROLE evoledger_{role}"));
    }
    machine.sh(&format!("WRITER_URL={}\n{}", server.url("writer"), steps[1]));
    admin.write("nightly-agent.pub", machine.read("nightly-agent.pub"));
    admin.sh(&steps[2]);
    (admin, machine)
}

#[test]
fn the_guide_takes_a_team_to_a_shared_ledger_that_is_backed_up_and_brought_back() {
    let server = Server::start();
    let (admin, machine) = shared(&server);
    machine.write_skill("drafts/pdf", "with a TOKEN-1 in it");
    machine.json("propose drafts/pdf");
    admin.json("approve c-1 --override Urgent.");
    assert_eq!(machine.json("status")[0]["state"], "behind");
    machine.json("sync");
    assert_eq!(machine.read("skills/pdf/SKILL.md"), admin.read("skills/pdf/SKILL.md"));
    assert_eq!(machine.failure("rollback pdf"), (3, "not_permitted".into()));
    assert_eq!(machine.json("copy ../backup")["records"], 4);

    admin.json("rollback pdf");
    let erase = |user: &str| {
        admin.command("erase TOKEN-1 --reason Leaked. --yes").env("PGUSER", user).output().unwrap()
    };
    assert_eq!(
        (erase("writer").status.code(), admin.json("verify")["records"].clone()),
        (Some(1), json!(5))
    );
    assert!(erase("eraser").status.success());
    assert_eq!(
        server.sql("SELECT count(*) FROM evoledger_blobs WHERE position('TOKEN-1' IN bytes) > 0"),
        "0"
    );
    assert!(machine.run("sync").stderr.is_empty());
    let copied = machine.json("copy ../backup");
    assert_eq!(
        (&copied["records"], &copied["erased"], &machine.json("copy ../backup")["blobs"]),
        (&json!(2), &json!(1), &json!(0))
    );
    for shell in [&admin, &machine] {
        shell.sh("! grep -rIl -e TOKEN-1 -e s3cret .evoledger ../backup ../home/.config skills");
    }
    for change in [
        "UPDATE evoledger_records SET line = ''",
        "DELETE FROM evoledger_records",
        "TRUNCATE evoledger_records",
        "UPDATE evoledger_blobs SET bytes = ''",
        "UPDATE evoledger_head SET version = 2",
    ] {
        assert!(
            ["writer", "eraser"]
                .iter()
                .all(|user| server.sql_as(user, change).unwrap_err().contains("permission denied"))
        );
    }
    assert!(server.sql_as("writer", "DELETE FROM evoledger_blobs").is_err());

    server.sql("CREATE DATABASE restored");
    let restored = server.url("owner").replace("/postgres", "/restored");
    machine.sh("for blob in ../backup/.evoledger/blobs/*/*; do echo rot >$blob; break; done");
    assert_eq!(machine.json("copy ../backup")["blobs"], 1);
    machine.json(&format!("copy ../backup {restored} --switch"));
    assert!(
        machine.read(".evoledger/remote.json").contains("/restored")
            && !machine.path("../backup/.evoledger/remote.json").exists()
    );
    admin.json("copy . --switch");
    assert_eq!(admin.read(".evoledger/log.jsonl"), machine.read("../backup/.evoledger/log.jsonl"));
    assert_eq!(
        machine.json(&format!("verify --ledger {restored}"))["head"],
        admin.json("verify")["head"]
    );

    admin.json("propose drafts/pdf");
    assert_eq!(machine.failure(&format!("copy {}", admin.path("").display())), (3, "fork".into()));
    machine.write_skill("drafts/pdf", "three");
    machine.json("propose drafts/pdf");
    assert_eq!(admin.failure(&format!("copy {restored}")), (3, "fork".into()));
    let joined = admin.run(&format!("sync --ledger {restored} --accept-head"));
    assert!(
        text(&joined.stderr).contains("now uses")
            && text(&admin.run("verify").stderr).contains("the ledger lacks")
    );
    assert_eq!(
        Shell::new().failure(&format!("sync --ledger {restored}")),
        (4, "head_changed".into())
    );
}

#[test]
fn an_edited_row_fails_verify_and_a_forged_one_is_never_installed() {
    let server = Server::start();
    let (admin, machine) = shared(&server);
    admin.json("propose drafts/pdf");
    machine.json("sync");
    admin.json("approve c-1 --override Fine.");
    let (before, edit) = (machine.read("skills/pdf/SKILL.md"), |seq: u32, from: &str, to: &str| {
        server.sql(&format!(
            "UPDATE evoledger_records SET line = convert_to(replace(convert_from(line, 'UTF8'), \
             '{from}', '{to}'), 'UTF8') WHERE seq = {seq}"
        ))
    });
    for (seq, from, to, commands) in [
        (2, "\"agent\"", "\"admin\"", &["verify"][..]),
        (4, "\"override\"", "\"evidence\"", &["verify", "sync"]),
    ] {
        edit(seq, from, to);
        for command in commands {
            let output = machine.run(command);
            assert!(
                output.status.code() == Some(4)
                    && text(&output.stderr).contains(&format!("seq {seq}")),
                "{output:?}"
            );
        }
        edit(seq, to, from);
    }
    let alter = |how: &str| {
        server.sql(&format!(
            "UPDATE evoledger_blobs SET bytes = {how} WHERE position('two' IN bytes) > 0"
        ))
    };
    alter("bytes || 'x'");
    assert_eq!(machine.failure("sync"), (4, "bad_blob".into()));
    alter("rtrim(bytes, 'x')");

    // The agent signs the admin's promotion as its own, and writes it to the table itself.
    let line = server
        .sql("DELETE FROM evoledger_records WHERE seq = 4 RETURNING convert_from(line, 'UTF8')");
    let forged =
        machine.python("clients/forge.py").args([&line, "nightly-agent"]).output().unwrap();
    server
        .sql_as(
            "writer",
            &format!(
                "INSERT INTO evoledger_records VALUES (4, convert_to('{}', 'UTF8'))",
                text(&forged.stdout).trim()
            ),
        )
        .unwrap();
    assert_eq!(machine.failure("sync"), (4, "forbidden_record".into()));
    assert_eq!(machine.read("skills/pdf/SKILL.md"), before);
}

#[test]
fn without_the_database_commands_fail_clearly_and_touch_nothing() {
    let server = Server::start();
    let (admin, _) = shared(&server);
    admin.json("propose drafts/pdf");
    let (fresh, url) = (Shell::empty(), server.url("owner"));
    assert_eq!(fresh.failure(&format!("init --ledger {url}")), (1, "already_exists".into()));
    let wrong = [
        format!("skills --ledger {}", url.replace("s3cret", "s3cret-not")),
        format!("skills {url}"),
        format!("skills --ledger {}", url.replace("://", ":/:/x://")),
    ];
    for line in wrong.iter().flat_map(|line| [line.clone(), format!("--json {line}")]) {
        let output = fresh.run(&line);
        assert!(
            !output.status.success() && !format!("{output:?}").contains("s3cret"),
            "{output:?}"
        );
    }
    server.control("stop");
    let files = "find . -type f -not -path '*/cache/*' -not -name lock | sort | xargs cksum";
    let before = admin.sh(files);
    for command in ["approve c-1 --override Now.", "sync", "status", "verify", "copy ../backup"] {
        assert_eq!(admin.failure(command), (1, "unreachable".into()));
    }
    // A server that takes the call and says nothing.
    let silent = std::net::TcpListener::bind(("127.0.0.1", server.port)).unwrap();
    assert_eq!(fresh.failure(&format!("sync --ledger {url}")), (1, "unreachable".into()));
    drop(silent);
    assert_eq!((admin.sh(files), fresh.sh("ls -A")), (before, String::new()));
}

#[test]
fn the_page_and_the_tools_work_on_a_database() {
    let server = Server::start();
    for script in ["clients/browser.py", "clients/agent.py"] {
        let shell = with_password(Shell::empty());
        let output = shell
            .python(script)
            .env("EVOLEDGER_TEST_DATABASE", server.url("owner"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
    }
}

/// `EVOLEDGER_FLEET` sets the number of decisions.
#[test]
fn sixteen_writers_lose_and_repeat_nothing_while_the_server_restarts() {
    let decisions: usize =
        std::env::var("EVOLEDGER_FLEET").map_or(96, |count| count.parse().unwrap());
    let (server, admin) = (Server::start(), with_password(Shell::empty()));
    (0..16).for_each(|index| admin.write_skill(&format!("skills/s{index}"), "start"));
    admin.json(&format!("init --ledger {}", server.url("owner")));
    admin.json("policy set * --rule review");
    let writers: Vec<_> = (0..16).map(|_| with_password(Shell::empty())).collect();
    for (index, writer) in writers.iter().enumerate() {
        admin.json(&format!(
            "member add writer-{index} --role reviewer --key {}",
            writer.json(&format!("key writer-{index}"))["key"]
        ));
        writer.json(&format!("sync --ledger {}", server.url("owner")));
    }
    let (done, retries, started) = (AtomicUsize::new(0), AtomicUsize::new(0), Instant::now());
    let persist = |writer: &Shell, line: String| loop {
        let result: Value =
            serde_json::from_slice(&writer.run(&format!("--json {line}")).stdout).unwrap();
        let Some(code) = result["error"]["code"].as_str() else { return result };
        assert_eq!(code, "unreachable", "{result}");
        retries.fetch_add(1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(200));
    };
    let acknowledged: BTreeMap<u64, String> = std::thread::scope(|scope| {
        let work = |index: usize| {
            let decide = |round: usize| {
                let (writer, name) = (&writers[index], format!("decision-{round}"));
                writer.write_skill(&format!("drafts/s{index}"), &name);
                let id =
                    persist(writer, format!("propose drafts/s{index} --request-id draft-{round}"))
                        ["id"]
                        .clone();
                let receipt = persist(
                    writer,
                    format!(
                        "{} {id} --reason {name} --request-id {name}",
                        if round.is_multiple_of(5) { "reject" } else { "approve" }
                    ),
                );
                done.fetch_add(1, Ordering::SeqCst);
                (receipt["seq"].as_u64().unwrap(), name)
            };
            (index..decisions).step_by(16).map(decide).collect::<Vec<_>>()
        };
        let threads: Vec<_> = (0..16).map(|index| scope.spawn(move || work(index))).collect();
        for (part, mode) in (1..).zip(["immediate", "fast", "immediate", "fast"]) {
            while done.load(Ordering::SeqCst) < decisions * part / 6
                && threads.iter().any(|thread| !thread.is_finished())
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            server.control(&format!("restart -m {mode}"));
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let report = format!(
        "{decisions} decisions, {:.1} a second, {} commands retried\n",
        decisions as f64 / started.elapsed().as_secs_f64(),
        retries.into_inner()
    );
    std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes()).unwrap();

    assert_eq!(admin.json("verify")["records"], 18 + 2 * decisions);
    let rows = admin.json("audit --action approve,reject");
    let on_record = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (row["seq"].as_u64().unwrap(), row["reason"].as_str().unwrap().to_owned()));
    assert!(acknowledged.len() == decisions && on_record.eq(acknowledged));
    let synced = |shell: &Shell| {
        shell.sh("evoledger sync >/dev/null; evoledger status --check >/dev/null; ls -A . | grep \
                  -v drafts; grep -r . skills | sort")
    };
    assert!(writers.iter().all(|writer| synced(writer) == synced(&admin)));
}

#[test]
fn more_writers_than_a_pooler_has_connections_take_turns_and_leave_no_lock() {
    let server = Server::start();
    let url = server.start_pooler();
    let admin = with_password(Shell::new());
    admin.json(&format!("copy {url} --switch"));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let admin = &admin;
            scope.spawn(move || {
                // Each has a folder of its own, so that only the server's lock keeps them apart.
                admin.sh(&format!(
                    "mkdir -p ../{writer}/.evoledger; cp .evoledger/remote.json ../{writer}/.evoledger
                    cd ../{writer}; evoledger sync
                    for n in 1 2 3; do evoledger policy set skill-{writer}-$n --rule review; done"
                ))
            });
        }
    });
    assert_eq!(admin.json("verify")["records"], 13);
    assert_eq!(server.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");
}

#[test]
fn a_search_path_never_leads_to_another_schema_s_ledger_unasked() {
    let server = Server::start();
    let through = |path| format!("--ledger {}?options=-csearch_path%3D{path}", server.url("owner"));
    server.sql("CREATE SCHEMA staging; CREATE SCHEMA live; CREATE SCHEMA owner");
    let [live, staging] = [Shell::empty(), Shell::empty()].map(with_password);
    for shell in [&live, &staging] {
        shell.write_skill("skills/pdf", "one");
    }
    live.json(&format!("init {}", through("live,staging")));
    for command in ["init", "skills"] {
        let line = format!("{command} {}", through("staging,live"));
        assert_eq!(staging.failure(&line).1, "ambiguous");
    }
    assert_eq!(live.json(&format!("verify {}", through("owner,live"))), live.json("verify"));
    staging.json(&format!("init {}", through("staging")));
    assert_ne!(staging.json("verify")["ledger"], live.json("verify")["ledger"]);
}

#[test]
fn an_address_takes_what_it_lacks_from_the_variables_of_libpq_once() {
    let server = Server::start();
    let admin = with_password(Shell::new());
    let variables = format!("PGHOST=127.0.0.1 PGPORT={} PGDATABASE=postgres", server.port);
    admin.sh(&format!("{variables} evoledger copy postgres://owner@ --switch"));
    admin.sh("PGDATABASE=other evoledger propose drafts/pdf");
    assert_eq!(server.sql("SELECT count(*) FROM evoledger_records"), "2");
}
