//! From a document's nodes to jaq's values, and from those to JSON.

use std::borrow::Cow;
use std::io::Write;
use std::rc::Rc;

use bytes::Bytes;
use jaq_json::{Map, Num, Val};

use super::limits;
use super::projection::Projection;
use crate::document::{Kind, Node, is_number, write_string};

/// Past this, not every whole number is a float.
const EXACT: f64 = (1_u64 << 53) as f64;

pub fn string(text: &str) -> Val {
    Val::utf8_str(Bytes::copy_from_slice(text.as_bytes()))
}

pub fn as_str(val: &Val) -> Option<Cow<'_, str>> {
    match val {
        Val::TStr(bytes) | Val::BStr(bytes) => {
            Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed))
        }
        _ => None,
    }
}

/// A number that keeps these digits.
pub fn number(digits: &str) -> Val {
    match digits.parse() {
        Ok(whole) if digits != "-0" => Val::Num(Num::Int(whole)),
        _ if !is_number(digits) => float(digits.parse().unwrap_or(f64::NAN)),
        Err(_) if !digits.contains(['.', 'e', 'E']) => Num::from_str_radix(digits, 10).map_or(Val::Null, Val::Num),
        _ => Val::Num(Num::Dec(Rc::new(digits.to_owned()))),
    }
}

/// jq has one kind of number: `4 / 2` is `2`, and can be an index.
pub fn float(number: f64) -> Val {
    let is_whole = number.fract() == 0.0 && number.abs() <= EXACT;
    Val::Num(if is_whole { Num::Int(number as isize) } else { Num::Float(number) })
}

pub fn kind(val: &Val) -> Kind {
    match val {
        Val::Null => Kind::Null,
        Val::Bool(_) => Kind::Bool,
        Val::Num(_) => Kind::Number,
        Val::TStr(_) | Val::BStr(_) => Kind::String,
        Val::Arr(_) => Kind::Array,
        Val::Obj(_) => Kind::Object,
    }
}

/// Leaves out the members that are not in the projection.
pub fn from_node(node: Node<'_>, projection: &Projection) -> Val {
    limits::step();
    match (node.kind(), projection) {
        (Kind::Null, _) => Val::Null,
        (Kind::Bool, _) => Val::Bool(node.raw() == "true"),
        (Kind::Number, _) => number(node.raw()),
        (Kind::String, _) => string(&node.to_text()),
        (Kind::Array, _) => {
            let mut items = Vec::with_capacity(node.len());
            items.extend(node.items().map(|item| from_node(item, &Projection::Whole)));
            Val::Arr(Rc::new(items))
        }
        (Kind::Object, Projection::Whole) => {
            let mut members = Map::with_capacity_and_hasher(node.len(), Default::default());
            members.extend(node.entries().map(|(key, member)| (string(&key), from_node(member, projection))));
            Val::obj(members)
        }
        (Kind::Object, Projection::Members(wanted)) => {
            let mut members = Map::with_capacity_and_hasher(wanted.len(), Default::default());
            members
                .extend(wanted.iter().filter_map(|(key, inner)| Some((string(key), from_node(node.get(key)?, inner)))));
            Val::obj(members)
        }
    }
}

/// Appends compact JSON.
pub fn write(val: &Val, out: &mut Vec<u8>) {
    limits::step();
    match val {
        Val::Null => out.extend_from_slice(b"null"),
        Val::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
        Val::Num(Num::Float(number)) => write_float(*number, out),
        Val::Num(number) => _ = write!(out, "{number}"),
        Val::TStr(bytes) | Val::BStr(bytes) => {
            limits::allocate(bytes.len());
            write_string(&as_str(val).unwrap_or_default(), out);
        }
        Val::Arr(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write(item, out);
            }
            out.push(b']');
        }
        Val::Obj(members) => {
            out.push(b'{');
            for (index, (key, member)) in members.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                write(key, out);
                out.push(b':');
                write(member, out);
            }
            out.push(b'}');
        }
    }
}

pub fn to_json(val: &Val) -> Vec<u8> {
    let mut json = Vec::new();
    write(val, &mut json);
    json
}

/// As jq does: NaN is null, infinity is the largest number, and an exponent has a sign and two digits.
fn write_float(number: f64, out: &mut Vec<u8>) {
    let number = number.clamp(f64::MIN, f64::MAX);
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    let Some((digits, exponent)) = parts else { return out.extend_from_slice(b"null") };
    let count = digits.bytes().filter(u8::is_ascii_digit).count() as i32;
    _ = if exponent < -4 || exponent >= count + 15 {
        write!(out, "{digits}e{exponent:+03}")
    } else {
        write!(out, "{number}")
    };
}
