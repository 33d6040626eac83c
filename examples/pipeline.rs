//! hfbound's components inside the `tokenizers` crate's pipeline, with no Python.
//!
//! `cargo run --example pipeline` uses a tiny model; give it a native `tokenizer.json` for a real one.

use hfbound::{Model, Pipeline, Splitter, Tokenizer, patterns};
use serde_json::json;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

fn tiny_pipeline() -> tokenizers::Result<Pipeline> {
    let mut vocab: Vec<String> = ByteLevel::alphabet().into_iter().map(String::from).collect();
    vocab.sort();
    vocab.extend(["Ġo", "Ġof", "Ġt", "he", "Ġthe", "ĠofĠthe"].map(String::from));
    let description = json!({
        "type": "HfboundBoundless",
        "vocab": vocab,
        "operations": [["Ġ", "o"], ["Ġo", "f"], ["Ġ", "t"], ["h", "e"], ["Ġt", "he"]],
        "supermerges": [["Ġof", "Ġthe"]],
        "blowup": false,
    });
    let model: Model = serde_json::from_str(&description.to_string())?;
    let mut pipeline = Pipeline::new(model);
    pipeline.with_pre_tokenizer(Some(Splitter::new(patterns::GPT4O_REGEX)?));
    pipeline.with_decoder(Some(ByteLevel::default()));
    Ok(pipeline)
}

fn main() -> tokenizers::Result<()> {
    let pipeline = match std::env::args().nth(1) {
        Some(path) => Tokenizer::from_file(path)?.pipeline().clone(),
        None => tiny_pipeline()?,
    };
    let encoding = pipeline.encode("one of the best", false)?;
    println!("tokens  {:?}", encoding.get_tokens());
    println!("ids     {:?}", encoding.get_ids());
    println!("offsets {:?}", encoding.get_offsets());
    println!("decoded {:?}", pipeline.decode(encoding.get_ids(), false)?);
    Ok(())
}
