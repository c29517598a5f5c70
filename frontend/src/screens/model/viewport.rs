//! The camera as a signal, synchronised with the URL and with changes of the diagram.

use super::camera::Camera;
use super::context::ModelContext;
use crate::browser::{PixelSize, debounce, use_element_size};
use dump_api::{ModelBounds, ModelNode};
use leptos::html::Div;
use leptos::prelude::*;

/// The change of the zoom for one press of a button or a key.
pub(super) const ZOOM_STEP: f64 = 1.25;

#[derive(Clone, Copy)]
pub(super) struct Viewport {
    pub camera: RwSignal<Camera>,
    pub screen: Memo<PixelSize>,
    /// The size of the diagram.
    pub extent: Memo<PixelSize>,
    /// The id and the old bounds of the node that the next diagram must leave where it is.
    anchor: StoredValue<Option<(String, ModelBounds)>>,
    save_to_url: Callback<Camera>,
}

impl Viewport {
    pub fn new(context: ModelContext, element: NodeRef<Div>) -> Self {
        let save_to_url = debounce(Callback::new(move |camera: Camera| {
            context.view.replace(|view| view.view = camera.format_for_url());
        }));
        let extent = Memo::new(move |_| match context.diagram.get() {
            Some(diagram) => PixelSize { width: diagram.width, height: diagram.height },
            None => PixelSize::default(),
        });
        let viewport = Self {
            camera: RwSignal::new(Camera::default()),
            screen: use_element_size(element),
            extent,
            anchor: StoredValue::new(None),
            save_to_url: Callback::new(save_to_url),
        };
        let url_view = context.view.select(|view| view.view);
        Effect::new(move || {
            if let Some(camera) = Camera::parse(&url_view.get())
                && url_view.get() != viewport.camera.get_untracked().format_for_url()
            {
                viewport.camera.set(camera);
            }
        });
        let has_url_view = Memo::new(move |_| Camera::parse(&url_view.get()).is_some());
        Effect::new(move || {
            let (diagram, screen) = (context.diagram.get(), viewport.screen.get());
            let (Some(diagram), has_url_view) = (diagram, has_url_view.get()) else { return };
            // The element has no size until the first diagram has made it visible.
            if context.diagram.loader().is_loading() || screen.width == 0.0 {
                return;
            }
            let find_bounds =
                |id: &str| Some(diagram.nodes.iter().find(|node| node.id == id)?.bounds);
            if let Some((id, old)) = viewport.anchor.write_value().take()
                && let Some(new) = find_bounds(&id)
            {
                let shift = new.x + new.width / 2.0 - (old.x + old.width / 2.0);
                viewport.move_camera(|camera| {
                    Camera { x: camera.x + shift, y: camera.y + new.y - old.y, ..camera }
                        .reveal(new, screen)
                });
            } else if has_url_view {
                viewport.camera.update(|camera| *camera = camera.constrain(extent.get(), screen));
            } else {
                let focus = diagram.focus.as_deref().and_then(find_bounds);
                viewport.camera.set(Camera::create_initial(extent.get(), focus, screen));
            }
        });
        viewport
    }

    pub fn move_camera(self, update: impl FnOnce(Camera) -> Camera) {
        let (extent, screen) = (self.extent.get_untracked(), self.screen.get_untracked());
        let camera = update(self.camera.get_untracked()).constrain(extent, screen);
        self.camera.set(camera);
        self.save_to_url.run(camera);
    }

    pub fn zoom_at_center(self, factor: f64) {
        let PixelSize { width, height } = self.screen.get_untracked();
        self.move_camera(|camera| camera.zoom_at(factor, width / 2.0, height / 2.0));
    }

    pub fn fit_diagram(self) {
        self.move_camera(|_| Camera::fit(self.extent.get_untracked(), self.screen.get_untracked()));
    }

    pub fn reveal_node(self, node: &ModelNode) {
        self.move_camera(|camera| camera.reveal(node.bounds, self.screen.get_untracked()));
    }

    /// Call this before a change that moves `node`, such as opening it.
    pub fn anchor_node(self, node: &ModelNode) {
        self.anchor.set_value(Some((node.id.clone(), node.bounds)));
    }
}
