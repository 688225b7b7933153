//! The review page at 100,000 records, beside the same page at 1,000.

use std::path::Path;
use std::process::{Child, Stdio};

use rand::rngs::StdRng;

use crate::history::History;
use crate::measure::{output, sh, side_by_side};
use crate::{ROUNDS, SKILLS, at_most, settled, time};

struct Served {
    history: History,
    server: Child,
    /// The address that the pages are under.
    folder: String,
    candidate: String,
}

impl Served {
    fn start(history: History) -> Self {
        let candidate = history.json("list")[0]["id"].as_str().unwrap().to_owned();
        let mut server = history.command("--json serve").stdout(Stdio::piped()).spawn().unwrap();
        let started = serde_json::Deserializer::from_reader(server.stdout.take().unwrap());
        let started: serde_json::Value = started.into_iter().next().unwrap().unwrap();
        let mut served = Self { history, server, folder: String::new(), candidate };
        let home = served.curl(started["url"].as_str().unwrap(), "url_effective");
        served.folder = home.rsplit_once('/').unwrap().0.to_owned();
        served
    }

    fn curl(&self, address: &str, what: &str) -> String {
        let script =
            format!(r#"curl -fsSL -b cookies -c cookies -o page.html -w '%{{{what}}}' "$0""#);
        output(sh(&self.history.dir, &script).arg(address))
    }

    fn seconds(&self, page: &str) -> f64 {
        let address = format!("{}/{}", self.folder, page.replace("ID", &self.candidate));
        self.curl(&address, "time_total").parse().unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}

pub(crate) fn page(top: &Path, _: &mut StdRng) {
    let [large, small] =
        [100_000, 1_000].map(|records| Served::start(settled(top, records, SKILLS)));
    println!(
        "| The inbox page at 100k, when first opened | {} | at 1k, {} | | | |",
        time(large.seconds("inbox")),
        time(small.seconds("inbox"))
    );
    // The audit page comes last, since it sets off a check of the whole ledger.
    for page in ["candidate?id=ID", "skills", "skill?id=s-7", "stats", "inbox", "audit"] {
        let times = side_by_side(ROUNDS, || (large.seconds(page), small.seconds(page)));
        let work = format!("The {} page at 100k", page.split('?').next().unwrap());
        if matches!(page, "inbox" | "audit") {
            at_most(&work, times, "at 1k", 2.0);
        } else {
            println!("| {work} | {} | at 1k, {} | | | |", time(times.0), time(times.1));
        }
    }
}
