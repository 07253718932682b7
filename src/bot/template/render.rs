//! Renders a template. Values are escaped, so that what people typed never becomes markup.

use std::io;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Enumerator, Object, Serde};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};

use crate::model::outgoing::MAX_TEXT_BYTES;
use crate::model::records::Attributes;
use crate::model::template_limits::within_limits;
use crate::model::text::attribute_name;
use crate::wecom::markdown;

/// Far more than any sensible template needs; it bounds a loop over a call's reply.
const FUEL: u64 = 50_000;

/// The markup that the receiver interprets, and which is therefore escaped in values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Markup {
    None = 0,
    /// WeCom's own plain text, in which `<a href>` and `<@id>` work.
    Tags = 1,
    Markdown = 2,
}

fn escape(text: String, markup: Markup) -> String {
    match markup {
        Markup::None => text,
        Markup::Tags => markdown::disarm_tags(text),
        Markup::Markdown => markdown::escape(&text),
    }
}

/// In the order of [`Markup`].
static ENVIRONMENTS: LazyLock<[Environment; 3]> = LazyLock::new(|| {
    [Markup::None, Markup::Tags, Markup::Markdown].map(|markup| {
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        environment.set_debug(false);
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.set_formatter(move |out, _, value| {
            let text = if value.is_none() { String::new() } else { value.to_string() };
            Ok(out.write_str(&if value.is_safe() { text } else { escape(text, markup) })?)
        });
        environment
    })
});

pub fn environment(markup: Markup) -> &'static Environment<'static> {
    &ENVIRONMENTS[markup as usize]
}

pub fn render(source: &str, values: Value, markup: Markup) -> Result<String, Error> {
    let mut text = Bounded(Vec::new());
    within_limits(source, || {
        let template = environment(markup).template_from_str(source)?;
        match template.render_captured_to(values, &mut text) {
            Err(error) if error.kind() == ErrorKind::WriteFailure => {
                Err(Error::new(error.kind(), "the text is over 64 KiB"))
            }
            rendered => rendered.map(drop),
        }
    })?;
    let text = String::from_utf8_lossy(&text.0);
    Ok(match markup {
        Markup::Markdown => markdown::mend_addresses(&text).into_owned(),
        Markup::None | Markup::Tags => text.into_owned(),
    })
}

/// A buffer that refuses more than `MAX_TEXT_BYTES`. A text that repeats a huge message would
/// otherwise be split into hundreds of sends, and delay everything else in its chat.
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Attributes as templates see them: by name, without regard to case.
#[derive(Debug)]
pub struct AttributeView(pub Attributes);

impl Object for AttributeView {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.0.get(&attribute_name(name.as_str()?)).map(|value| Serde(value).into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(|name| name.as_str().into()).collect())
    }
}
