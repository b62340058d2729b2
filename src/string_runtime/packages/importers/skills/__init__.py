"""Agent Skills: a `SKILL.md` folder, or a folder of them."""
