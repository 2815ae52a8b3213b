//! A stub's YAML as JSON values, with every scalar as text: version 1.10 is not the number 1.1.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};
use yaml_rust2::parser::{Event, Parser};

const DEEPEST_NESTING: usize = 16;

/// Where a mapping's tag, such as `tapi-tbd-v3`, is kept.
pub const TAG: &str = "!";

pub fn documents(text: &str) -> Result<Vec<Value>> {
    let mut parser = Parser::new_from_str(text);
    let mut documents = Vec::new();
    loop {
        match parser.next_token()?.0 {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart => documents.extend(value(&mut parser, 0)?),
            _ => {}
        }
    }
}

/// The next value, or `None` at the end of a sequence or mapping.
fn value(parser: &mut Parser<std::str::Chars>, depth: usize) -> Result<Option<Value>> {
    ensure!(depth < DEEPEST_NESTING, "it is nested too deeply");
    Ok(Some(match parser.next_token()?.0 {
        Event::Scalar(text, ..) => Value::String(text),
        Event::SequenceStart(..) => {
            let items = std::iter::from_fn(|| value(parser, depth + 1).transpose());
            Value::Array(items.collect::<Result<_>>()?)
        }
        Event::MappingStart(_, tag) => {
            let mut map = Map::from_iter(tag.map(|tag| (TAG.to_owned(), tag.suffix.into())));
            while let Some(key) = value(parser, depth + 1)? {
                let (Value::String(key), Some(item)) = (key, value(parser, depth + 1)?) else {
                    bail!("a key is not text");
                };
                map.insert(key, item);
            }
            Value::Object(map)
        }
        Event::SequenceEnd | Event::MappingEnd => return Ok(None),
        _ => bail!("a stub has no use for YAML aliases"),
    }))
}
