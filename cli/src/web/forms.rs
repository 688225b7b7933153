//! The form with which a person decides: a reason, and buttons that each say why they are off.

use evoledger_engine::ErrorCode;
use evoledger_engine::evidence::Trust;
use maud::{Markup, html};

use super::parts::{hint, sentence};
use super::request::Params;
use crate::failure::Outcome;

pub(super) struct Button {
    action: &'static str,
    label: &'static str,
    style: &'static str,
    /// The letter that presses it, with Alt.
    key: Option<char>,
    needs_reason: bool,
    /// The note to show beside the button, which may be empty, or the reason why it is disabled.
    allowed: Outcome<String>,
}

impl Button {
    pub(super) fn new(action: &'static str, label: &'static str, allowed: Outcome) -> Self {
        let (style, key) = match action {
            "approve" | "confirm" | "answer" | "sign_off" => ("primary", Some('a')),
            "override" => ("", Some('o')),
            "reject" => ("danger", Some('r')),
            "replay" => ("", Some('p')),
            "rebase" => ("", Some('b')),
            "rollback" | "ask_rollback" => ("danger", None),
            _ => ("", None),
        };
        Self {
            action,
            label,
            style,
            key,
            needs_reason: false,
            allowed: allowed.map(|()| String::new()),
        }
    }

    /// The button that starts a replay, which says what that will run.
    pub(super) fn replay(trust: &Outcome<Trust>) -> Self {
        let is_new = trust.as_ref().is_ok_and(|trust| !trust.trusted);
        let label = if is_new { "Trust and run replay" } else { "Run replay" };
        let allowed =
            trust.clone().map(|trust| format!("This will {}.", trust.actions.join(", and ")));
        Self { allowed, ..Self::new("replay", label, Ok(())) }
    }

    pub(super) fn needing_reason(self, needs_reason: bool) -> Self {
        Self { needs_reason, ..self }
    }

    /// Adds a note, which shows while the button is on.
    pub(super) fn noting(self, note: impl Into<String>) -> Self {
        Self { allowed: self.allowed.map(|_| note.into()), ..self }
    }
}

pub(super) fn hidden(fields: &Params) -> Markup {
    html! { @for (name, value) in fields.pairs() { input type="hidden" name=(name) value=(value); } }
}

/// A text box that keeps what was typed before a refusal.
pub(super) fn text_box(params: &Params, name: &str, label: Markup) -> Markup {
    html! {
        label for=(name) { (label) }
        textarea id=(name) name=(name) rows="2" data-key=[(name == "reason").then_some("c")] {
            (params.get(name).unwrap_or_default())
        }
    }
}

/// The box for a reason, unless there is nothing to give one for.
pub(super) fn reason(params: &Params, buttons: &[Button]) -> Markup {
    let is_open = buttons.iter().any(|button| button.allowed.is_ok());
    html! { @if is_open || params.get("reason").is_some() {
        (text_box(params, "reason", html! { "Reason " span.faint { "(it stays on the record)" } }))
    } }
}

/// A card with hidden `fields`, then `inputs`, then the buttons.
pub(super) fn form(title: &str, fields: &Params, inputs: Markup, buttons: &[Button]) -> Markup {
    html! {
        form.card.decide method="post" action="decide" {
            h2 { (title) } (hidden(fields)) (inputs) (choices(buttons))
        }
    }
}

pub(super) fn choices(buttons: &[Button]) -> Markup {
    let why_not =
        |index: usize| buttons.get(index)?.allowed.as_ref().err().map(|refusal| &refusal.message);
    // Enter in a field presses a form's first button, and must decide nothing.
    html! { button type="submit" disabled hidden {} @for (index, button) in buttons.iter().enumerate() {
        @let (action, waits) = (button.action, button.needs_reason && button.allowed.is_ok());
        div.choice {
            button id=(action) class=(button.style) name="action" value=(action) aria-describedby={ (action) "-why" }
                aria-keyshortcuts=[button.key.map(|key| format!("Alt+{}", key.to_ascii_uppercase()))]
                disabled[button.allowed.is_err()] data-needs-reason[waits] { (button.label) }
            p id={ (action) "-why" } {
                @match &button.allowed {
                    Ok(aside) => {
                        @if waits { span.needs-reason { "Type a reason first. " } }
                        (sentence(aside))
                    }
                    Err(_) if index > 0 && why_not(index) == why_not(index - 1) => "For the same reason.",
                    Err(refusal) => {
                        (sentence(&refusal.message))
                        // The hint for this code points to the timeline, which this page already shows.
                        @if refusal.code != ErrorCode::NotPromoted { " " (hint(&refusal.hint)) }
                    }
                }
            }
        }
    } }
}
