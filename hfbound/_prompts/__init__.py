"""What `hfbound.prompts` gives."""
