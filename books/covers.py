from books.errors import InvalidRequestError
from books.manuscripts.book import Cover
from books.uploads import StoredFile, Uploads
from configs.limits import MAX_COVER_BYTES, MAX_COVER_PIXELS, MB


def read_cover(upload: StoredFile | None, uploads: Uploads) -> Cover | None:
    # A browser's form sends an empty part where no file was chosen.
    if upload is None or not (upload.filename or upload.size):
        return None
    from models.audio.covers import IMAGE_FORMATS, decode_cover  # FFmpeg is slow to load.

    content = uploads.open(upload).read(MAX_COVER_BYTES + 1)
    picture = decode_cover(content) if len(content) <= MAX_COVER_BYTES else None
    if picture is None:
        raise InvalidRequestError(
            f"The cover cannot be read as a picture. Send a {IMAGE_FORMATS} of up to "
            f"{MAX_COVER_BYTES // MB} MB and {MAX_COVER_PIXELS // 10**6} megapixels.",
            param="cover",
        )
    return Cover(picture.content, picture.media_type)
