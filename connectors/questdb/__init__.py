"""QuestDB reads and writes."""
