//! Finding functions, other blocks and sections. No parser is needed, so no text is an error.

use std::ops::Range;

use super::Language;
use super::breaks::Ends;
use super::lexer::{Kind, Line, lex, lines};

/// Whole lines that belong together.
#[derive(Clone, Copy, Default)]
struct Block {
    /// Where the comments above it start.
    lead: usize,
    start: usize,
    end: usize,
    /// A function or a fenced listing: worth a short chunk to keep whole.
    is_unit: bool,
}

#[derive(Default)]
pub struct Outline {
    /// Outer ones first.
    units: Vec<Block>,
    /// Where blocks start and end, in order, with the number of blocks that a cut there divides.
    edges: Vec<(usize, isize)>,
}

impl Outline {
    pub fn of(text: &[u8], language: Language) -> Self {
        let mut blocks = match language {
            Language::Indented => indented(text),
            Language::Braced => braced(text),
            Language::Markdown => markdown(text),
            Language::Text => Vec::new(),
        };
        // The start of a unit is an edge too, for when it fits only without its comments.
        let spans = blocks.iter().flat_map(|block| {
            let bare = (block.is_unit && block.lead < block.start).then_some(block.start);
            [block.lead].into_iter().chain(bare).flat_map(|start| [(start, 1), (block.end, -1)])
        });
        let mut edges: Vec<(usize, isize)> = spans.collect();
        edges.sort_unstable();
        let mut open = 0;
        for (_, step) in &mut edges {
            let before = open;
            open += *step;
            *step = before.min(open);
        }
        blocks.retain(|block| block.is_unit);
        blocks.sort_unstable_by_key(|unit| (unit.start, usize::MAX - unit.end));
        Self { units: blocks, edges }
    }

    /// The last of the edges that divide the fewest blocks, moved past any blank lines.
    pub fn edge(&self, text: &[u8], ends: &Ends) -> Option<usize> {
        let first = self.edges.partition_point(|(at, _)| at < ends.start());
        let among = self.edges[first..].iter().take_while(|(at, _)| at <= ends.end());
        let &(at, _) = among.max_by_key(|&&(at, depth)| (-depth, at))?;
        let blank = lines(&text[at..*ends.end()])
            .take_while(|(_, line)| line.ends_with(b"\n") && line.trim_ascii().is_empty());
        Some(at + blank.last().map_or(0, |(range, _)| range.end))
    }

    /// The units that start from `start` on and hold `limit`, each with its comments and without.
    pub fn units_across(&self, start: usize, limit: usize) -> impl Iterator<Item = Range<usize>> {
        let first = self.units.partition_point(|unit| unit.start < start);
        let units = self.units[first..].iter().take_while(move |unit| unit.lead < limit);
        units.filter(move |unit| unit.end > limit).flat_map(move |unit| {
            let lead = (start..unit.start).contains(&unit.lead).then_some(unit.lead);
            lead.into_iter()
                .chain((unit.start < limit).then_some(unit.start))
                .map(|at| at..unit.end)
        })
    }
}

fn first_word(code: &[u8]) -> &[u8] {
    words(code).next().unwrap_or_default()
}

fn words(code: &[u8]) -> impl Iterator<Item = &[u8]> {
    code.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
}

fn defines_function(word: &[u8]) -> bool {
    matches!(word, b"def" | b"defp" | b"fn" | b"fun" | b"func" | b"function" | b"proc" | b"sub")
}

/// `async def f` does, and `func = f` does not.
fn starts_function(code: &[u8]) -> bool {
    let keyword = first_word(code);
    match &code[keyword.len()..] {
        [b' ', rest @ ..] if matches!(keyword, b"async" | b"local") => {
            defines_function(first_word(rest))
        }
        [b' ', next, ..] => {
            defines_function(keyword) && (*next == b'_' || !next.is_ascii_punctuation())
        }
        _ => false,
    }
}

/// Follows the run of comments that ends just above the current line.
#[derive(Default)]
struct Comments(Option<usize>);

impl Comments {
    /// A block that would start at `line`, if that is code.
    fn block_at(&mut self, line: &Line) -> Option<Block> {
        let Range { start, end } = line.range;
        let lead = self.0.take().unwrap_or(start);
        self.0 = (line.kind == Kind::Comment).then_some(lead);
        let is_code = matches!(line.kind, Kind::Code | Kind::Continued);
        is_code.then_some(Block { lead, start, end, is_unit: false })
    }
}

/// A block is a line with all the deeper ones after it, its decorators and its `else` parts.
fn indented(text: &[u8]) -> Vec<Block> {
    let (mut blocks, mut comments) = (Vec::new(), Comments::default());
    // Each open block's indent, and whether it has only decorators so far.
    let mut open: Vec<(usize, bool, Block)> = Vec::new();
    let mut code_end = 0;
    let mut close = |block: Block, end: usize| {
        if block.is_unit || end > block.end {
            blocks.push(Block { end, ..block });
        }
    };
    lex(text, Language::Indented, |line, _| {
        if let Some(mut block) = comments.block_at(&line).filter(|_| line.kind == Kind::Code) {
            let goes_on = matches!(line.code[0], b')' | b']' | b'}')
                || line.code == b"end"
                || matches!(
                    first_word(line.code),
                    b"else" | b"elif" | b"elsif" | b"except" | b"finally" | b"rescue" | b"ensure"
                );
            let mut decorates = line.code[0] == b'@';
            while let Some((indent, decorated, last)) = open.pop_if(|last| last.0 >= line.indent) {
                if indent == line.indent && (goes_on || decorated) {
                    (block, decorates) = (last, decorates || decorated && goes_on);
                } else {
                    close(last, code_end);
                }
            }
            block.is_unit |= starts_function(line.code);
            open.push((line.indent, decorates, block));
        }
        if matches!(line.kind, Kind::Code | Kind::Continued) {
            code_end = line.range.end;
        }
    });
    open.into_iter().for_each(|(_, _, block)| close(block, code_end));
    blocks
}

/// A block is the lines from a statement's start to the brace that ends it. One that is never
/// closed is no block, which keeps a stray brace from spoiling the rest.
fn braced(text: &[u8]) -> Vec<Block> {
    let (mut blocks, mut comments) = (Vec::new(), Comments::default());
    let (mut open, mut statement) = (Vec::new(), None::<Block>);
    let (mut round_depth, mut is_control) = (0_usize, false);
    lex(text, Language::Braced, |line, brackets| {
        let fresh = comments.block_at(&line);
        let is_directive = line.code.starts_with(b"#") && !line.code.starts_with(b"#[");
        if line.kind == Kind::Blank && round_depth == 0 || is_directive && brackets.is_empty() {
            statement = None;
        }
        if statement.is_none() {
            let word = first_word(line.code.strip_prefix(b"} ").unwrap_or(line.code));
            (is_control, round_depth) = (CONTROL.contains(&word), 0);
        }
        let Some(mut current) = statement.or(fresh) else { return };
        current.is_unit |= line.kind == Kind::Code && words(line.code).any(defines_function);
        let mut is_over = false;
        for bracket in brackets {
            match bracket {
                b'(' => (round_depth, current.is_unit) = (round_depth + 1, !is_control),
                b')' => round_depth = round_depth.saturating_sub(1),
                b'{' => open.push((current, std::mem::take(&mut round_depth))),
                _ => {
                    let Some((block, outer_depth)) = open.pop() else { continue };
                    if line.range.end > block.end {
                        blocks.push(Block { end: line.range.end, ..block });
                    }
                    // An `else` after it on this line belongs to the same statement.
                    (current, round_depth) = (block, outer_depth);
                }
            }
            is_over = *bracket == b'{';
        }
        if line.code.ends_with(b";") {
            round_depth = 0;
        }
        is_over |= match line.code.last() {
            // A function's head may go on after a comma, as in `where` and `throws` clauses.
            Some(b',') if current.is_unit && !brackets.contains(&b'}') => false,
            Some(b';' | b'}' | b',' | b':') => round_depth == 0,
            _ => is_directive,
        };
        statement = (!is_over).then_some(current);
    });
    // A statement with several pairs of braces is one block.
    blocks.reverse();
    blocks.sort_by_key(|block| block.start);
    blocks.dedup_by_key(|block| block.start);
    blocks
}

const CONTROL: [&[u8]; 10] =
    [b"if", b"else", b"for", b"foreach", b"while", b"do", b"switch", b"match", b"try", b"catch"];

/// Follows Markdown's fenced listings.
#[derive(Default)]
pub struct Fences(Option<(u8, usize)>);

impl Fences {
    /// Whether the next line, trimmed, is a fence or lies between two.
    pub fn holds(&mut self, line: &[u8]) -> bool {
        let mark = line.first().copied().filter(|mark| b"`~".contains(mark));
        let len = line.iter().take_while(|&&byte| Some(byte) == mark).count();
        match (self.0, mark) {
            (Some((open, least)), Some(mark)) if mark == open && len >= least.max(line.len()) => {
                self.0 = None;
            }
            (None, Some(mark)) if len >= 3 && !line[len..].contains(&b'`') => {
                self.0 = Some((mark, len));
            }
            (open, _) => return open.is_some(),
        }
        true
    }
}

/// The blocks are sections, fenced listings and tables.
fn markdown(text: &[u8]) -> Vec<Block> {
    let (mut blocks, mut fences) = (Vec::new(), Fences::default());
    let mut sections: Vec<(usize, usize)> = Vec::new(); // Each one's level and start.
    let mut unit: Option<Block> = None;
    // The start of the line before if that is prose, and of a heading with nothing under it yet.
    let (mut prose, mut bare_heading) = (None, None);
    let section = |start, end| Block { lead: start, start, end, is_unit: false };
    for (Range { start, end }, whole) in lines(text) {
        let line = whole.trim_ascii();
        if fences.holds(line) || line.starts_with(b"|") {
            let lead = bare_heading.take().unwrap_or(start);
            unit.get_or_insert(Block { lead, start, end, is_unit: true }).end = end;
            if fences.0.is_none() && !line.starts_with(b"|") {
                blocks.extend(unit.take());
            }
            prose = None;
            continue;
        }
        blocks.extend(unit.take());
        let hashes = whole.iter().take_while(|&&byte| byte == b'#').count();
        let is_rule_of = |mark| line.len() >= 3 && line.iter().all(|&byte| byte == mark);
        let heading = match prose {
            _ if (1..=6).contains(&hashes) && whole.get(hashes) == Some(&b' ') => {
                Some((hashes, start))
            }
            Some(title) if is_rule_of(b'=') => Some((1, title)),
            Some(title) if is_rule_of(b'-') => Some((2, title)),
            _ => None,
        };
        if let Some((level, start)) = heading {
            while let Some((_, above)) = sections.pop_if(|open| open.0 >= level) {
                blocks.push(section(above, start));
            }
            sections.push((level, start));
        }
        prose = (heading.is_none() && !line.is_empty()).then_some(start);
        bare_heading = heading.map(|(_, start)| start).or(bare_heading.filter(|_| line.is_empty()));
    }
    blocks.extend(unit);
    blocks.extend(sections.into_iter().map(|(_, start)| section(start, text.len())));
    blocks
}
