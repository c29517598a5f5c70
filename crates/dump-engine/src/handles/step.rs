//! The queries on one step.

use super::tensor::TensorHandle;
use crate::cache::get_or_compute;
use crate::data_source::DataSource;
use crate::export::FileExport;
use crate::export::csv::{self, StructuredTensorRow};
use crate::step_queries::profile::compute_profile;
use crate::step_queries::scope_tree::ScopeTree;
use crate::step_queries::selection::{compute_query_key, select_tensors};
use crate::step_queries::source_listing::build_source_listing;
use dump_analysis::health::summarize_step;
use dump_analysis::name_filter::CallSearch;
use dump_analysis::tensor_rows::{build_location, build_tensor_row, find_source_line};
use dump_api::{
    Page, PageQuery, Profile, SearchHit, SourceListing, Structure, TablePage, TableQuery, TableRow,
};
use dump_core::model::{Call, TensorKey};
use dump_graph::StepStructure;
use dump_store::{Error, Result, Step, Store};
use foldhash::HashSet;
use itertools::Itertools;
use std::convert::Infallible;
use std::sync::Arc;

/// One iteration of one rank.
#[derive(Clone)]
pub struct StepHandle {
    source: DataSource,
    step: Arc<Step>,
}

impl StepHandle {
    pub(crate) fn new(source: DataSource, step: Step) -> Self {
        Self { source, step: Arc::new(step) }
    }

    pub fn open_tensor(&self, key: TensorKey) -> Result<TensorHandle> {
        let id = self.step.find_tensor(key)?.id();
        Ok(TensorHandle::new(self.source.clone(), self.step.clone(), id))
    }

    pub fn query_tensors(&self, query: &TableQuery, page: PageQuery) -> Result<TablePage> {
        let structure = self.load_structure();
        let table = &self.step.table;
        let indices = select_tensors(self.store(), table, &structure, query)?;
        let rows = page.paginate(indices.iter(), |&index| {
            let tensor = table.get_tensor_by_index(index as usize);
            TableRow {
                tensor: build_tensor_row(&self.step, &structure, tensor),
                source: find_source_line(&structure, tensor.call()),
            }
        });
        Ok(TablePage {
            rows,
            step: summarize_step(&self.step.info),
            op_types: self.list_op_types(),
        })
    }

    /// Exports every tensor that matches `query` as CSV.
    pub fn export_tensors(&self, query: &TableQuery) -> Result<FileExport> {
        let structure = self.load_structure();
        let step = self.step.clone();
        let indices = select_tensors(self.store(), &step.table, &structure, query)?;
        let file_stem = format!("{}-{}", step.run.name, step.id);
        Ok(csv::create_export(file_stem, indices, move |tensor_index| StructuredTensorRow {
            step: step.clone(),
            structure: structure.clone(),
            tensor_index,
        }))
    }

    /// Returns the magnitudes of the tensors that match `query`, in execution order.
    pub fn get_profile(&self, query: &TableQuery) -> Result<Profile> {
        let structure = self.load_structure();
        let table = &self.step.table;
        let profile = get_or_compute(self.store(), compute_query_key(&structure, query), || {
            let indices = select_tensors(self.store(), table, &structure, query)?;
            Ok::<_, Error>(compute_profile(table, &structure, &indices))
        })?;
        Ok(Profile::clone(&profile))
    }

    /// Returns the phases, micro-steps and layers, and the scope tree expanded down to `scope`.
    pub fn get_structure(&self, scope: &str) -> Structure {
        let structure = self.load_structure();
        let Ok(tree) = get_or_compute(self.store(), structure.version, || {
            Ok::<_, Infallible>(ScopeTree::new(&self.step.table, &structure))
        });
        tree.describe(scope)
    }

    /// Returns the lines of user code that made the step's calls.
    pub fn get_source_listing(&self) -> SourceListing {
        let structure = self.load_structure();
        let Ok(listing) = get_or_compute(self.store(), structure.version, || {
            Ok::<_, Infallible>(build_source_listing(&self.step.table, &structure))
        });
        SourceListing::clone(&listing)
    }

    /// Returns the operators that match `search`. Those of the type `preferred_type` come first.
    pub(crate) fn search_operators(
        &self,
        search: &CallSearch,
        preferred_type: &str,
        page: PageQuery,
    ) -> Page<SearchHit> {
        let (calls, structure) = (self.step.table.calls(), self.load_structure());
        let mut tensors = calls
            .filter(|&call| call.occurrence() == 0 && search.matches(&structure, call))
            .filter_map(|call| call.outputs().chain(call.inputs()).next())
            .collect_vec();
        tensors.sort_by_key(|tensor| !tensor.call().op_type().eq_ignore_ascii_case(preferred_type));
        page.paginate(tensors.into_iter(), |tensor| SearchHit {
            location: build_location(&self.step, &structure, tensor),
            source: find_source_line(&structure, tensor.call()),
        })
    }

    /// Returns the distinct operator types, sorted.
    fn list_op_types(&self) -> Vec<String> {
        let Ok(op_types) =
            get_or_compute(self.store(), ("op_types", self.step.info.version), || {
                let op_types: HashSet<&str> = self.step.table.calls().map(Call::op_type).collect();
                Ok::<_, Infallible>(op_types.into_iter().sorted().map(str::to_owned).collect_vec())
            });
        op_types.to_vec()
    }

    fn load_structure(&self) -> Arc<StepStructure> {
        StepStructure::load(self.store(), &self.step)
    }

    fn store(&self) -> &Store {
        self.source.store()
    }
}
