//! A minimal shell parser that finds a gate's commands and the operators between them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShellOperator {
    /// `;`, a line end, or the start of the script.
    Then,
    And,
    Or,
    Pipe,
    /// `&`: the command before it runs in the background.
    Background,
}

/// A simple command, and what joins it to the one before.
#[derive(Debug, PartialEq, Eq)]
pub struct ShellCommand {
    pub operator: ShellOperator,
    pub words: Vec<String>,
}

impl ShellCommand {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }
}

/// Splits a script at its top-level operators. Quotes are removed. Text in parentheses or backticks
/// stays within one word.
pub fn steps(script: &str) -> Vec<ShellCommand> {
    let mut steps = Vec::new();
    let mut step = ShellCommand { operator: ShellOperator::Then, words: Vec::new() };
    let mut word = String::new();
    let mut quote = None;
    let mut depth = 0_usize;
    let mut chars = script.chars().chain(['\n']).peekable();

    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(chars.next().filter(|&next| next != '\n')),
            (Some(_), _) => word.push(c),
            (None, '\'' | '"' | '`') => quote = Some(c),
            (None, '(' | ')') => {
                depth = if c == '(' { depth + 1 } else { depth.saturating_sub(1) };
                word.push(c);
            }
            (None, _) if depth > 0 => word.push(c),
            (None, '#') if word.is_empty() => {
                while chars.next_if(|&next| next != '\n').is_some() {}
            }
            (None, '&') if word.ends_with(['>', '<']) || chars.peek() == Some(&'>') => word.push(c),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|') => {
                step.words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                let operator = match c {
                    '&' if chars.next_if_eq(&'&').is_some() => ShellOperator::And,
                    '&' => ShellOperator::Background,
                    '|' if chars.next_if_eq(&'|').is_some() => ShellOperator::Or,
                    '|' => {
                        chars.next_if_eq(&'&');
                        ShellOperator::Pipe
                    }
                    ';' | '\n' => ShellOperator::Then,
                    _ => continue,
                };
                if !step.words.is_empty() {
                    steps.push(std::mem::replace(
                        &mut step,
                        ShellCommand { operator, words: Vec::new() },
                    ));
                }
            }
            (None, _) => word.push(c),
        }
    }
    // After a trailing `&` the shell exits 0, which an empty last step represents.
    steps.extend((step.operator == ShellOperator::Background).then_some(step));
    steps
}
