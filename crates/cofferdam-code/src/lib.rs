//! Reads source code with exact parsers.
