"""The last stage: the teacher, its click tower and their blend."""
