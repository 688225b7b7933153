//! What a browser sends, and the addresses and downloads that it is given.

use std::collections::BTreeMap;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use evoledger_engine::ErrorCode;
use serde::Deserialize;

use crate::failure::{Failure, Outcome};

/// A request's query or form. A field that was left blank is absent.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Params(BTreeMap<String, String>);

impl Params {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn require(&self, name: &str) -> Outcome<&str> {
        self.get(name).ok_or_else(|| {
            Failure::input(
                ErrorCode::InvalidInput,
                format!("no {name} was given"),
                "go back, and fill it in",
            )
        })
    }

    pub(super) fn parse<T: std::str::FromStr>(&self, name: &str) -> Outcome<T> {
        self.require(name)?.parse().map_err(|_| {
            Failure::input(
                ErrorCode::InvalidInput,
                format!("that is no {name}"),
                "go back to the inbox, and follow its links",
            )
        })
    }

    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut params = self.clone();
        params.0.insert(name.into(), value.to_string());
        params
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns the parameters that have one of these names.
    pub(super) fn only(&self, names: &[&str]) -> Self {
        let kept = self.0.iter().filter(|(name, _)| names.contains(&name.as_str()));
        Self(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.names().filter_map(|name| Some((name, self.get(name)?)))
    }

    /// Returns the address of `page` with these parameters as its query.
    pub(super) fn at(&self, page: &str) -> String {
        let pairs = self.0.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { page.to_owned() } else { format!("{page}?{query}") }
    }
}

/// The address of a page with one parameter.
pub(super) fn link(page: &str, name: &str, value: impl ToString) -> String {
    Params::default().with(name, value).at(page)
}

/// Returns a response that a browser saves as a file and never displays.
pub(super) fn attachment(name: &str, bytes: Vec<u8>) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    (headers, bytes).into_response()
}
