use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value, json};

use super::Fitted;

pub(crate) struct CellEdit<'a> {
    /// A cell's own id, or `cell-N` for its place.
    pub id: Option<&'a str>,
    pub source: &'a str,
    pub kind: Option<&'a str>,
    /// `replace`, `insert` (after the cell) or `delete`.
    pub mode: &'a str,
}

impl CellEdit<'_> {
    pub(super) fn apply(&self, text: &str) -> Fitted {
        let mut notebook: Value = serde_json::from_str(text).map_err(|cause| format!("it is no notebook: {cause}"))?;
        let cells = notebook.get_mut("cells").and_then(Value::as_array_mut).ok_or("it is no notebook")?;
        let find = |id: &str| {
            let by_place = || id.strip_prefix("cell-")?.parse().ok().filter(|&place: &usize| place < cells.len());
            let place = cells.iter().position(|cell| cell["id"] == id).or_else(by_place);
            place.ok_or_else(|| format!("it has no cell {id}"))
        };
        match (self.mode, self.id.map(find).transpose()?) {
            ("insert", place) => {
                let cell = json!({ "cell_type": self.kind.unwrap_or("code"), "metadata": {}, "source": self.source });
                cells.insert(place.map_or(0, |place| place + 1), cell);
            }
            ("delete", Some(place)) => drop(cells.remove(place)),
            (_, Some(place)) => {
                let cell = cells[place].as_object_mut().ok_or("it is no notebook")?;
                cell.insert("source".into(), self.source.into());
                cell.extend(self.kind.map(|kind| ("cell_type".into(), kind.into())));
            }
            (_, None) => return Err("the edit names no cell".into()),
        }
        // Indented as Jupyter does, so that only the changed lines differ.
        let mut writer = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b" "));
        notebook.serialize(&mut writer).map_err(|cause| cause.to_string())?;
        Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n")
    }
}
