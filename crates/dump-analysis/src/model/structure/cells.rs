//! The cells, or modules, of a model as interned paths.

use dump_core::model::{StringInterner, Symbol};
use dump_core::{format_module_path, split_scope_segment};
use foldhash::HashMap;
use itertools::Itertools;

/// A deeper cell is counted in its ancestor at this depth, which bounds every recursion.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CellId(u32);

impl CellId {
    /// The code outside any cell.
    pub const ROOT: Self = Self(0);
}

struct Cell {
    /// Such as `fc1-Dense` or `fc1`.
    segment: Symbol,
    /// The cells from the outermost one to this one. It is empty for the root.
    path: Vec<CellId>,
}

pub struct CellTable {
    cells: Vec<Cell>,
    segments: StringInterner,
    /// By parent, segment and invocation.
    children: HashMap<(CellId, Symbol, u32), CellId>,
}

impl CellTable {
    pub fn new() -> Self {
        let mut segments = StringInterner::default();
        let root = Cell { segment: segments.intern(""), path: Vec::new() };
        Self { cells: vec![root], segments, children: HashMap::default() }
    }

    /// Returns the first invocation of the cell at `scope`, whose segments are separated by `/`.
    pub fn intern_scope(&mut self, scope: &str) -> CellId {
        // `Grad_Tile`, the scope of one operator's gradient, has neither a class nor a path.
        let is_cell = |text: &&str| {
            split_scope_segment(text).1.is_some() || !format_module_path(text).is_empty()
        };
        scope.split('/').filter(is_cell).fold(CellId::ROOT, |parent, text| {
            let segment = self.segments.intern(text);
            self.intern_segment(parent, segment, 0)
        })
    }

    /// Returns one invocation of the child of `parent` that is named like `template`.
    pub fn intern_child(&mut self, parent: CellId, template: CellId, invocation: u32) -> CellId {
        self.intern_segment(parent, self.get(template).segment, invocation)
    }

    fn intern_segment(&mut self, parent: CellId, segment: Symbol, invocation: u32) -> CellId {
        if self.get_depth(parent) == MAX_DEPTH {
            return parent;
        }
        *self.children.entry((parent, segment, invocation)).or_insert_with(|| {
            let id = CellId(self.cells.len() as u32);
            let path = [&self.cells[parent.0 as usize].path[..], &[id]].concat();
            self.cells.push(Cell { segment, path });
            id
        })
    }

    fn get(&self, cell: CellId) -> &Cell {
        &self.cells[cell.0 as usize]
    }

    pub fn get_path(&self, cell: CellId) -> &[CellId] {
        &self.get(cell).path
    }

    pub fn get_depth(&self, cell: CellId) -> usize {
        self.get_path(cell).len()
    }

    /// Returns the cell at `depth` that is, or encloses, `cell`.
    pub fn find_ancestor(&self, cell: CellId, depth: usize) -> Option<CellId> {
        match depth {
            0 => Some(CellId::ROOT),
            _ => self.get_path(cell).get(depth - 1).copied(),
        }
    }

    /// The root is its own parent.
    pub fn get_parent(&self, cell: CellId) -> CellId {
        self.get_path(cell).iter().rev().nth(1).copied().unwrap_or_default()
    }

    pub fn find_common_ancestor(&self, first: CellId, second: CellId) -> CellId {
        let pairs = self.get_path(first).iter().zip(self.get_path(second));
        pairs.take_while(|(a, b)| a == b).last().map_or(CellId::ROOT, |(&cell, _)| cell)
    }

    /// Returns the attribute of `cell` and, if its name has one, its class.
    pub fn split_name(&self, cell: CellId) -> (&str, Option<&str>) {
        split_scope_segment(&self.segments[self.get(cell).segment])
    }

    pub fn is_list_element(&self, cell: CellId) -> bool {
        self.split_name(cell).0.parse::<u32>().is_ok()
    }

    /// Formats the attribute path of `cell`, such as `layers.0.attention`.
    pub fn format_module_path(&self, cell: CellId) -> String {
        let path = self.get_path(cell).iter();
        format_module_path(&path.map(|&cell| &self.segments[self.get(cell).segment]).join("/"))
    }
}
