//! The file of bearer tokens.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, bail, ensure};
use ltod_shared::Digest;
use tonic::{Request, Status};

use super::{Caller, DEFAULT_NAMESPACE, MAX_NAME_LENGTH, Role, check_namespace, is_name};

/// Held by digest, so that the time a look-up takes says nothing of any token.
pub struct Tokens(HashMap<Digest, Caller>);

impl Tokens {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path).map_err(anyhow::Error::from);
        text.and_then(|text| Self::parse(&text))
            .with_context(|| path.display().to_string())
    }

    /// No error quotes the text: on a malformed line, any word may be the secret.
    fn parse(text: &str) -> anyhow::Result<Self> {
        let mut callers = HashMap::new();
        let lines = text.trim_start_matches('\u{feff}').lines();
        for (line, number) in lines.flat_map(|line| line.split('\r')).zip(1..) {
            let words = line.split_whitespace();
            let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
            if let [token, grant @ ..] = &words[..] {
                let caller = parse_grant(token, grant).with_context(|| format!("line {number}"))?;
                let earlier = callers.insert(Digest::of(token.as_bytes()), caller);
                ensure!(earlier.is_none(), "line {number} repeats an earlier token");
            }
        }
        ensure!(!callers.is_empty(), "the file holds no tokens");
        Ok(Self(callers))
    }

    pub fn identify<T>(&self, request: &Request<T>) -> Result<Caller, Status> {
        let header = request.metadata().get("authorization");
        let token = header
            .and_then(|header| header.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| Status::unauthenticated("this server needs a token; set LTOD_TOKEN"))?
            .1;
        let caller = self.0.get(&Digest::of(token.trim().as_bytes())).cloned();
        caller.ok_or_else(|| Status::unauthenticated("this server does not know the token"))
    }
}

fn parse_grant(token: &str, grant: &[&str]) -> anyhow::Result<Caller> {
    let user = grant.last().and_then(|last| last.strip_prefix("name="));
    let (role, namespace) = match &grant[..grant.len() - usize::from(user.is_some())] {
        [role] => (*role, DEFAULT_NAMESPACE),
        [role, namespace] => (*role, *namespace),
        _ => bail!("expected `TOKEN ROLE [NAMESPACE] [name=NAME]`, separated by spaces"),
    };
    ensure!(
        (token.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte)),
        "a token holds only letters, digits and `-._~+/=`, without quotes"
    );
    check_namespace(namespace)?;
    ensure!(
        user.is_none_or(|user| is_name(user, b"-_.@+")),
        "a name holds up to {MAX_NAME_LENGTH} letters, digits and `-_.@+`"
    );
    let role = [Role::Link, Role::Admin]
        .into_iter()
        .find(|known| known.name() == role)
        .context("the second word, the role, must be `link` or `admin`")?;
    Ok(Caller::new(role, namespace, user.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_gives_the_same_tokens() {
        let clean = Tokens::parse("one link ios\ntwo admin name=ops@example.com\n").unwrap();
        let saved =
            "\u{feff}one\tlink  ios # builds\r\n\r\n# operators\r two admin\tname=ops@example.com";
        assert_eq!(Tokens::parse(saved).unwrap().0, clean.0);
        assert_eq!(&*clean.0[&Digest::of(b"one")].namespace, "ios");
        assert_eq!(clean.0[&Digest::of(b"two")].role, Role::Admin);
        assert_eq!(&*clean.0[&Digest::of(b"two")].user, "ops@example.com");
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        for (line, cause) in [
            ("s3cret", "TOKEN ROLE"),
            ("s3cret,link,ios", "TOKEN ROLE"),
            ("link s3cret", "`link` or `admin`"),
            ("\"s3cret\" link", "without quotes"),
            ("s3cret link ../other", "a namespace holds"),
            ("s3cret link name=", "a name holds"),
            ("s3cret name=ci link", "`link` or `admin`"),
            ("first admin", "repeats"),
        ] {
            let error = Tokens::parse(&format!("first link\n{line}\n")).err();
            let message = format!("{:#}", error.unwrap());
            assert!(message.starts_with("line 2"), "{message}");
            assert!(message.contains(cause), "{message}");
            assert!(!message.contains("s3cret"), "{message}");
        }
    }
}
