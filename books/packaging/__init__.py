"""Makes what shops ask for besides the chapters: tags, credits, a sample and a metadata sheet."""
