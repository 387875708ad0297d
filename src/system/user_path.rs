//! Paths that start at the user's home or at a variable, spelled as a shell would take them.

use std::ffi::OsString;
use std::path::PathBuf;

/// Expands a leading `~`, `$NAME`, `${NAME}` or `${NAME:-DEFAULT}`. `None` if the variable is unset.
pub fn expand(text: &str, variable: &dyn Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let value = |name| variable(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let (start, rest) = match text.strip_prefix("${").and_then(|it| it.split_once('}')) {
        Some((inside, rest)) => match inside.split_once(":-") {
            Some((name, default)) => (value(name).or_else(|| expand(default, variable)), rest),
            None => (value(inside), rest),
        },
        None if first == "~" => (value("HOME"), rest),
        None => first.strip_prefix('$').map_or((Some(text.into()), ""), |name| (value(name), rest)),
    };
    Some(path_clean::clean(start?.join(rest.trim_start_matches('/'))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_start_of_a_path_is_expanded() {
        let variable = |name: &str| match name {
            "HOME" => Some("/home/me".into()),
            "SET" => Some("/set".into()),
            _ => None,
        };
        for (text, expected) in [
            ("~", Some("/home/me")),
            ("~/a/../b/", Some("/home/me/b")),
            ("/a/$SET/~", Some("/a/$SET/~")),
            ("$SET/a", Some("/set/a")),
            ("${SET:-~/x}/a", Some("/set/a")),
            ("${UNSET:-~/x/y}/a", Some("/home/me/x/y/a")),
            ("${UNSET}/a", None),
            ("$UNSET", None),
        ] {
            assert_eq!(super::expand(text, &variable), expected.map(Into::into), "{text}");
        }
    }
}
