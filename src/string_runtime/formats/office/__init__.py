"""Word, PowerPoint, Excel and OpenDocument files, which are ZIP archives of XML."""
