use crate::Limit;

/// Why a text is not known to be valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Invalid(#[from] SyntaxError),
    #[error(transparent)]
    Unchecked(#[from] Limit),
}

/// The first place where a text stops being valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    pub message: String,
}

impl Problem {
    pub(crate) fn at(line: usize, column: usize, message: impl ToString) -> Self {
        Self::Invalid(SyntaxError { line: line.max(1), column: column.max(1), message: message.to_string() })
    }

    /// An error at the very end is put after the last thing written, not on the empty line below it.
    pub(crate) fn at_offset(text: &str, offset: usize, message: impl ToString) -> Self {
        let before = &text[..text.floor_char_boundary(offset.min(text.trim_end().len()))];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self::at(before.matches('\n').count() + 1, before[line_start..].chars().count() + 1, message)
    }
}
