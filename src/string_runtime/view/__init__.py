"""Documents and results to bounded Markdown and addresses. No I/O."""
