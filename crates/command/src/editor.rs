//! The prompt's line editor.

use std::fs;
use std::path::PathBuf;

use mlua::prelude::*;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Helper, highlight::Highlighter, hint::Hinter, validate::Validator};

const HISTORY_ENTRIES: usize = 10_000;

pub struct Editor {
    lines: rustyline::Editor<Completion, FileHistory>,
    history: Option<PathBuf>,
}

/// Asks a Lua function, which is given the text before the cursor. It gives the start of the word and its
/// completions, or nothing inside a string, where files are meant.
struct Completion(LuaFunction);

impl Editor {
    pub fn new(complete: LuaFunction) -> rustyline::Result<Editor> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?;
        let mut lines = rustyline::Editor::with_config(config.build())?;
        lines.set_helper(Some(Completion(complete)));
        let history = dirs::state_dir().map(|folder| folder.join("rcutorch/history"));
        if let Some(file) = &history {
            // The prompt does without a history that it cannot read or write.
            let _ = file.parent().map(fs::create_dir_all);
            let _ = lines.load_history(file);
        }
        Ok(Editor { lines, history })
    }
}

impl LuaUserData for Editor {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("read", |lua, editor, prompt: String| match editor.lines.readline(&prompt) {
            Ok(line) => line.into_lua(lua),
            Err(ReadlineError::Eof) => Ok(LuaNil),
            Err(ReadlineError::Interrupted) => Ok(LuaValue::Boolean(false)),
            // A key that is not UTF-8.
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                Ok(LuaValue::Boolean(false))
            }
            Err(error) => Err(error.into_lua_err()),
        });
        methods.add_method_mut("remember", |_, editor, statement: String| {
            editor.lines.add_history_entry(statement).into_lua_err()?;
            let _ = editor.history.as_ref().map(|file| editor.lines.append_history(file));
            Ok(())
        });
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let pair = |word: String| Pair { display: word.clone(), replacement: word };
        match self.0.call::<(Option<usize>, Option<Vec<String>>)>(&line[..cursor]) {
            Ok((Some(start), Some(words))) => Ok((start, words.into_iter().map(pair).collect())),
            Ok(_) => FilenameCompleter::new().complete_path(line, cursor),
            Err(_) => Ok((cursor, Vec::new())),
        }
    }
}

impl Hinter for Completion {
    type Hint = String;
}
impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
