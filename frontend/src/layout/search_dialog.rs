//! The dialog that searches the operators of the current step.

use crate::api_client::{endpoints, use_resource};
use crate::browser::offset_index;
use crate::components::{
    render_call_name, render_empty_state, render_icon_button, render_kind_badge, render_muted,
    render_resource, render_source_line,
};
use crate::format::format_count;
use crate::i18n::t;
use crate::router::{Route, build_tensor_url, navigate_to};
use dump_api::{Page, PageQuery, SearchHit, SearchQuery};
use leptos::html::Dialog;
use leptos::prelude::*;
use web_sys::KeyboardEvent;

const PAGE_SIZE: u64 = 12;

pub(super) fn render_search_dialog(node: NodeRef<Dialog>, route: Memo<Route>) -> AnyView {
    let search_text = RwSignal::new(String::new());
    // An index among all hits. The page that contains it is displayed.
    let selected_index = RwSignal::new(0);
    let page_offset = Memo::new(move |_| selected_index.get() / PAGE_SIZE * PAGE_SIZE);
    let is_open_requested = RwSignal::new(false);
    let results = use_resource(move || {
        let (route, text) = (route.get(), search_text.get());
        if !route.has_run() || text.trim().is_empty() {
            return None;
        }
        let query = SearchQuery { q: text, step: route.step };
        let page = PageQuery { offset: page_offset.get(), limit: Some(PAGE_SIZE as u32) };
        Some(endpoints::search_operators(&route.run_id, &query).with_page(page))
    });
    let count_results = move || results.get().map_or(0, |page| page.total);
    let get_displayed_offset = move || results.decode_response_query::<PageQuery>().offset;
    let close_dialog = Callback::new(move |()| {
        if let Some(dialog) = node.get() {
            dialog.close();
        }
    });
    let move_selection =
        move |delta| selected_index.set(offset_index(selected_index.get(), delta, count_results()));
    // Enter takes effect when the response for the current text and page has arrived.
    Effect::new(move || {
        if !is_open_requested.get()
            || results.decode_response_query::<SearchQuery>().q != search_text.get()
            || get_displayed_offset() != page_offset.get()
        {
            return;
        }
        is_open_requested.set(false);
        if let Some(page) = results.get()
            && let Some(result) = page.items.get((selected_index.get() % PAGE_SIZE) as usize)
        {
            navigate_to(&build_tensor_url(&result.location));
            close_dialog.run(());
        }
    });
    let set_search_text = move |text| {
        is_open_requested.set(false);
        search_text.set(text);
        selected_index.set(0);
    };
    let on_keydown = move |event: KeyboardEvent| {
        // During IME composition, these keys select a candidate.
        if event.is_composing() {
            return;
        }
        match event.key().as_str() {
            "ArrowDown" => move_selection(1),
            "ArrowUp" => move_selection(-1),
            "PageDown" => move_selection(PAGE_SIZE as i64),
            "PageUp" => move_selection(-(PAGE_SIZE as i64)),
            "Enter" => is_open_requested.set(true),
            _ => return,
        }
        event.prevent_default();
    };
    let render_page = move |page: &Page<SearchHit>| {
        render_results(page, get_displayed_offset(), selected_index, close_dialog)
    };
    let range_text = move || {
        let (page, offset) = (results.get()?, get_displayed_offset());
        let [first, last, total] =
            [offset + 1, offset + page.items.len() as u64, page.total].map(format_count);
        Some(render_muted(t!("%{first}–%{last} of %{total}", first, last, total)))
    };
    let active_option_id = move || {
        if count_results() > 0 { Some(build_option_id(selected_index.get())) } else { None }
    };
    view! {
        <dialog
            node_ref=node
            class="search"
            closedby="any"
            aria-label=t!("Search operators")
            on:close=move |_| set_search_text(String::new())
        >
            <input
                role="combobox"
                spellcheck="false"
                aria-label=t!("Search operators")
                aria-controls="search-results"
                aria-expanded=move || (count_results() > 0).to_string()
                aria-activedescendant=active_option_id
                placeholder=t!("Words in an operator's name or type, or a line such as train.py:44")
                prop:value=search_text
                on:input=move |event| set_search_text(event_target_value(&event))
                on:keydown=on_keydown
            />
            {render_resource(results, render_page)}
            <div class="toolbar" hidden=move || count_results() == 0>
                {range_text}
                <div class="segmented align-end" hidden=move || { count_results() <= PAGE_SIZE }>
                    {render_page_buttons(Callback::new(move_selection))}
                </div>
            </div>
        </dialog>
    }
    .into_any()
}

fn render_page_buttons(move_selection: Callback<i64>) -> [AnyView; 2] {
    let render_button = |symbol, label, direction: i64| {
        let on_click = Callback::new(move |()| move_selection.run(direction * PAGE_SIZE as i64));
        render_icon_button(symbol, label, on_click)
    };
    [render_button("‹", t!("Previous page"), -1), render_button("›", t!("Next page"), 1)]
}

fn render_results(
    page: &Page<SearchHit>,
    page_offset: u64,
    selected_index: RwSignal<u64>,
    close_dialog: Callback<()>,
) -> AnyView {
    if page.items.is_empty() {
        return render_empty_state(
            t!("No operator matches"),
            t!("Try fewer words, or another iteration."),
        );
    }
    let render_option = |(result, index): (&SearchHit, u64)| {
        view! {
            <a
                role="option"
                id=build_option_id(index)
                tabindex="-1"
                href=build_tensor_url(&result.location)
                aria-selected=move || (selected_index.get() == index).to_string()
                on:click=move |_| close_dialog.run(())
            >
                {render_call_name(&result.location)}
                {render_kind_badge(&result.location)}
                {result.source.as_ref().map(render_source_line)}
            </a>
        }
    };
    view! {
        <div role="listbox" id="search-results" aria-label=t!("Operators")>
            {page.items.iter().zip(page_offset..).map(render_option).collect_view()}
        </div>
    }
    .into_any()
}

fn build_option_id(index: u64) -> String {
    format!("search-result-{index}")
}
