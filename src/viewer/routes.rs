//! What the page asks of `view`. Nothing here changes a file, and no request names one.

use std::sync::{Arc, Mutex, PoisonError};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use mcpreel_proxy::Guard;
use serde::Serialize;

use super::{Library, page};

type Shared = State<Arc<Mutex<Library>>>;

pub(crate) fn routes(library: Library, guard: Guard) -> Router {
    let guarded = move |request: Request, next: Next| {
        let checked = guard.check(request.headers(), request.uri());
        async move {
            match checked {
                Ok(()) => next.run(request).await,
                Err(refusal) => refusal.into_response(),
            }
        }
    };
    let news = async |library: Shared, Path((edition, next)): Path<(String, usize)>| {
        answer(library, |library| library.news(&edition, next))
    };
    let detail = async |library: Shared, Path((edition, number)): Path<(String, usize)>| {
        answer(library, |library| library.detail(&edition, number))
    };
    let latest_detail = async |library: Shared, Path(number): Path<usize>| {
        answer(library, |library| library.detail(&library.edition(), number))
    };
    // The words come in the body, where no length limit or history touches them.
    let search = async |library: Shared, Path(from): Path<usize>, words: String| {
        answer(library, |library| library.search(&words, from))
    };
    let home = async || {
        let (before, after) = page();
        respond("text/html; charset=utf-8", format!("{before}null{after}"))
    };
    Router::new()
        .route("/", get(home))
        .route("/news/{edition}/{next}", get(news))
        // For other programs; the page uses /row.
        .route("/detail/{number}", get(latest_detail))
        .route("/row/{edition}/{number}", get(detail))
        .route("/search/{from}", post(search))
        .layer(from_fn(guarded))
        .with_state(Arc::new(Mutex::new(library)))
}

fn answer<T: Serialize>(library: Shared, ask: impl FnOnce(&mut Library) -> anyhow::Result<T>) -> Response {
    let answered = ask(&mut library.lock().unwrap_or_else(PoisonError::into_inner));
    match answered.and_then(|value| Ok(serde_json::to_string(&value)?)) {
        Ok(json) => respond("application/json", json),
        Err(error) => {
            let text = respond("text/plain; charset=utf-8", format!("{error:#}"));
            (StatusCode::INTERNAL_SERVER_ERROR, text).into_response()
        }
    }
}

fn respond(content_type: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    (headers, body).into_response()
}
