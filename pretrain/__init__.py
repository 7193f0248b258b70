"""Everything that trains a model: corruptions, objectives, presets and one loop."""
