"""One module for each family of file formats, behind `files.base.RecordingFile`."""
