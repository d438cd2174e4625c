//! The buffer that OpenCL's `printf` writes, and the text that the host makes of it.
//!
//! The buffer starts with two words: the bytes of records written so far, and the room for them. A record is the id
//! of a format in the metadata, and then the arguments with the sizes that the format lists.

use madder_float::Format;

use crate::CodeObject;

const HEADER_BYTES: usize = 8;
/// The most that a width or a precision is taken to be.
const MAX_DIGITS: usize = 4096;

/// An empty printf buffer with room for this many bytes of records.
pub fn printf_buffer(room: u32) -> Vec<u8> {
    let mut buffer = vec![0; HEADER_BYTES + room as usize];
    buffer[4..HEADER_BYTES].copy_from_slice(&room.to_le_bytes());
    buffer
}

impl CodeObject {
    /// What the records in a printf buffer print, up to the first that is damaged.
    pub fn printed_text(&self, buffer: &[u8]) -> String {
        let (used, records) =
            (number(buffer.get(..4).unwrap_or_default()), buffer.get(HEADER_BYTES..).unwrap_or_default());
        let (mut records, mut text) = (&records[..records.len().min(used as usize)], String::new());
        while print_record(&self.printf, &mut records, &mut text).is_some() {}
        text
    }
}

fn print_record(formats: &[String], records: &mut &[u8], text: &mut String) -> Option<()> {
    let id = format!("{}:", number(records.split_off(..4)?));
    let (count, mut rest) = formats.iter().find_map(|format| format.strip_prefix(&id))?.split_once(':')?;
    let mut arguments = Vec::new();
    for _ in 0..count.parse::<u32>().ok()? {
        let size;
        (size, rest) = rest.split_once(':')?;
        arguments.push(records.split_off(..size.parse::<usize>().ok()?)?);
    }
    let (format, mut arguments) = (unescape(rest), arguments.into_iter());
    let mut rest = format.as_str();
    while let Some((literal, after)) = rest.split_once('%') {
        text.push_str(literal);
        rest = after;
        match Conversion::parse(&mut rest)? {
            Conversion { letter: '%', .. } => text.push('%'),
            conversion => text.push_str(&conversion.apply(arguments.next()?)),
        }
    }
    text.push_str(rest);
    Some(())
}

/// The metadata writes control characters and colons with a backslash.
fn unescape(format: &str) -> String {
    let escapes = [
        ("\\72", ":"),
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\v", "\x0b"),
    ];
    escapes.into_iter().fold(format.into(), |text: String, (escape, character)| text.replace(escape, character))
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |high, &low| high << 8 | u64::from(low))
}

/// `%[flags][width][.precision][vN][length]letter`.
struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    lanes: usize,
    length: &'a str,
    letter: char,
}

impl<'a> Conversion<'a> {
    fn parse(rest: &mut &'a str) -> Option<Self> {
        let mut take = |set: &str| {
            let taken;
            (taken, *rest) = rest.split_at(rest.find(|c| !set.contains(c)).unwrap_or(rest.len()));
            taken
        };
        let (flags, digits) = (take("-+ #0"), "0123456789");
        let count = |text: &str| text.parse().unwrap_or(0).min(MAX_DIGITS);
        let width = count(take(digits));
        let precision = (!take(".").is_empty()).then(|| count(take(digits)));
        let lanes = if take("v").is_empty() { 1 } else { count(take(digits)).max(1) };
        let (length, letter) = (take("hl"), rest.chars().next()?);
        *rest = &rest[letter.len_utf8()..];
        Some(Self { flags, width, precision, lanes, length, letter })
    }

    fn apply(&self, bytes: &[u8]) -> String {
        if self.letter == 's' {
            let text = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default());
            return self.pad("", &text.chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>(), false);
        }
        let size = (bytes.len() / self.lanes.next_power_of_two()).clamp(1, 8);
        bytes.chunks(size).take(self.lanes).map(|lane| self.lane(number(lane), size)).collect::<Vec<_>>().join(",")
    }

    fn lane(&self, bits: u64, size: usize) -> String {
        let text = match (self.letter.to_ascii_lowercase(), size) {
            ('c', _) => return self.pad("", &char::from(bits as u8).to_string(), false),
            ('a' | 'e' | 'f' | 'g', 2) => self.float(Format::F16.to_f64(bits)),
            ('a' | 'e' | 'f' | 'g', 4) => self.float(Format::F32.to_f64(bits)),
            ('a' | 'e' | 'f' | 'g', _) => self.float(f64::from_bits(bits)),
            _ if self.length == "hh" => self.integer(bits, 1),
            _ if self.length == "h" => self.integer(bits, 2),
            _ => self.integer(bits, size),
        };
        if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }

    fn integer(&self, bits: u64, size: usize) -> String {
        let unused = 64 - 8 * size;
        let (signed, unsigned) = ((bits << unused) as i64 >> unused, bits << unused >> unused);
        let marked = |prefix| if self.flags.contains('#') && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' | 'X' => (marked("0x"), format!("{unsigned:x}")),
            'p' => ("0x", format!("{unsigned:x}")),
            _ => ("", unsigned.to_string()),
        };
        let digits = format!("{:0>1$}", digits.trim_start_matches('0'), self.precision.unwrap_or(1));
        self.pad(prefix, &digits, self.precision.is_none())
    }

    fn float(&self, value: f64) -> String {
        let (sign, magnitude, precision) =
            (self.sign(value.is_sign_negative()), value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trimmed = |digits: String| match digits.contains('.') && !self.flags.contains('#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').into(),
            false => digits,
        };
        let digits = match self.letter.to_ascii_lowercase() {
            _ if !value.is_finite() => return self.pad(sign, if value.is_nan() { "nan" } else { "inf" }, false),
            'f' => format!("{magnitude:.precision$}"),
            'e' => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            'g' => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    trimmed(format!("{magnitude:.*}", (precision.max(1) as i32 - 1 - exponent) as usize))
                }
                (digits, exponent) => format!("{}e{exponent:+03}", trimmed(digits)),
            },
            _ => {
                let (digits, exponent) = hexadecimal(magnitude, self.precision);
                let digits = if self.precision.is_none() { trimmed(digits) } else { digits };
                return self.pad(&format!("{sign}0x"), &format!("{digits}p{exponent:+}"), true);
            }
        };
        self.pad(sign, &digits, true)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative { "-" } else { ["+", " "].into_iter().find(|&sign| self.flags.contains(sign)).unwrap_or("") }
    }

    fn pad(&self, prefix: &str, body: &str, may_use_zeros: bool) -> String {
        let missing = self.width.saturating_sub(prefix.len() + body.chars().count());
        if self.flags.contains('-') {
            [prefix, body, &" ".repeat(missing)].concat()
        } else if may_use_zeros && self.flags.contains('0') {
            [prefix, &"0".repeat(missing), body].concat()
        } else {
            [&" ".repeat(missing), prefix, body].concat()
        }
    }
}

/// The digits and the binary exponent of `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, i32) {
    const ALL_DIGITS: usize = 13;
    let (fraction, exponent) = Format::F64.frexp(magnitude.to_bits());
    let kept = precision.unwrap_or(ALL_DIGITS).min(ALL_DIGITS);
    let whole = (f64::from_bits(fraction) * (2u64 << (4 * kept)) as f64).round_ties_even() as u64;
    let mut digits = format!("{whole:00$x}", kept + 1) + &"0".repeat(precision.unwrap_or(0).saturating_sub(kept));
    if kept > 0 {
        digits.insert(1, '.');
    }
    (digits, if magnitude == 0.0 { 0 } else { exponent - 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(format: &str, argument: &[u8]) -> String {
        let (record, mut text) = ([&7u32.to_le_bytes(), argument].concat(), String::new());
        print_record(&[format!("7:1:{}:{format}", argument.len())], &mut &record[..], &mut text).unwrap();
        text
    }

    #[test]
    fn conversions_follow_c() {
        for (format, expected) in
            [("%d%%", "-42%"), ("%06i", "-00042"), ("%-5d\\72", "-42  :"), ("%#hhX", "0XD6"), ("%.4hu", "65494")]
        {
            assert_eq!(print(format, &(-42i32).to_le_bytes()), expected);
        }
        for (format, expected) in
            [("%+8.2f", "+1234.50"), ("%.1E", "1.2E+03"), ("%g", "1234.5"), ("%.2g", "1.2e+03"), ("%a", "0x1.34ap+10")]
        {
            assert_eq!(print(format, &1234.5f32.to_le_bytes()), expected);
            assert_eq!(print(format, &1234.5f64.to_le_bytes()), expected);
        }
        assert_eq!(print("%5.2s\\n", b"abc\0"), "   ab\n");
        assert_eq!(print("%v3hd", &[1, 0, 0xfe, 0xff, 3, 0, 9, 9]), "1,-2,3");
    }
}
