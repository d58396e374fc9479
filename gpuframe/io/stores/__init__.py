"""Files behind URLs: objects in S3 and Google Cloud Storage, and files on HTTP servers."""
