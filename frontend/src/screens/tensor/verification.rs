//! The replay of a tensor's call, on demand.

use crate::api_client::{TensorPath, endpoints, use_resource};
use crate::components::{
    Card, Severity, render_mismatch, render_muted, render_notice, render_resource,
};
use crate::i18n::{t, translate_message};
use crate::router::use_query_state;
use dump_api::{CallOutcome, CallVerification};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct VerificationParameters {
    verify: bool,
}

pub(super) fn render_verification_panel(path: Memo<Option<TensorPath>>) -> AnyView {
    let parameters = use_query_state::<VerificationParameters>();
    let is_requested = parameters.select(|parameters| parameters.verify);
    let verification = use_resource(move || {
        if is_requested.get() { Some(endpoints::get_call_verification(&path.get()?)) } else { None }
    });
    let request = move |_| parameters.push(|parameters| parameters.verify = true);
    let toolbar =
        view! { <button hidden=is_requested on:click=request>{t!("Verify this call")}</button> }
            .into_any();
    let body = move || {
        if is_requested.get() {
            untrack(|| render_resource(verification, render_verification))
        } else {
            render_muted(t!("Recomputes the call from its inputs, in float64."))
        }
    };
    view! { <Card title=t!("Verification") toolbar>{body}</Card> }.into_any()
}

fn render_verification(verification: &CallVerification) -> AnyView {
    let summary = translate_message(&verification.summary.message);
    match verification.outcome {
        CallOutcome::Verified => render_notice(Severity::Success, summary),
        CallOutcome::Unsupported => render_notice(Severity::Neutral, summary),
        CallOutcome::Mismatched => {
            let notice =
                render_notice(Severity::Nan, t!("The result does not follow from the inputs."));
            let mismatches = verification.mismatches.iter().map(render_mismatch).collect_view();
            view! { <div class="stack">{notice}{mismatches}</div> }.into_any()
        }
    }
}
