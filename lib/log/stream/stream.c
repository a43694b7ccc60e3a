/*
 * Recognises compression by its magic bytes, and decodes gzip with ISA-L and zstd, xz, bzip2 and tar with libarchive.
 */
#include "log/stream/stream.h"

#include "base/units.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <unistd.h>
#include <zstd_errors.h>

#define INPUT_BYTES ((size_t)64 << 10)
#define MOST_LAYERS 4
#define TAR_BLOCK_BYTES 512

struct rf_stream {
	size_t (*pull)(rf_stream *stream, char *into, size_t bytes); /* gives 0 only at the end */
	struct rf_raw_file *raw_file;
	rf_stream *below;
	char *input; /* what was last read from below */
	struct inflate_state *gzip;
	struct archive *archive; /* its own if it has a stream below, else its tar's */
	int64_t pulled_bytes; /* from below */
	bool ended, ends_in_zeros;
	char peeked[RF_STREAM_HEAD_BYTES];
	size_t peeked_at, peeked_end;
};

struct rf_tar {
	rf_stream *reader;
};

void rf_raw_file_fail(struct rf_raw_file *raw_file, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (!raw_file->problem)
		raw_file->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

static void fail_scratch(struct rf_raw_file *raw_file)
{
	const char *cause = g_strerror(errno);
	rf_raw_file_fail(raw_file, "reading it needs room in %s: %s (TMPDIR says where)", g_get_tmp_dir(), cause);
}

int rf_raw_file_open_scratch(struct rf_raw_file *raw_file)
{
	g_autofree char *path = g_build_filename(g_get_tmp_dir(), "ratefit-XXXXXX", NULL);
	int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		fail_scratch(raw_file);
	else
		unlink(path);
	return fd;
}

void rf_raw_file_write_scratch(struct rf_raw_file *raw_file, int fd, struct rf_str bytes)
{
	for (const char *at = bytes.ptr, *end = at + bytes.len; at < end && !raw_file->problem;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, at, (size_t)(end - at)));
		if (put < 0)
			fail_scratch(raw_file);
		at += MAX(put, 0);
	}
}

static size_t fail(rf_stream *stream, const char *what, const char *detail)
{
	rf_raw_file_fail(stream->raw_file, "%s (%s)", what, detail ? detail : "fetch it again");
	return 0;
}

static rf_stream *layer(size_t (*pull)(rf_stream *, char *, size_t), struct rf_raw_file *raw_file, rf_stream *below)
{
	rf_stream *stream = g_new0(rf_stream, 1);
	stream->pull = pull;
	stream->raw_file = raw_file;
	stream->below = below;
	stream->input = below ? g_malloc(INPUT_BYTES) : NULL;
	return stream;
}

void rf_stream_close(rf_stream *stream)
{
	if (!stream)
		return;
	if (stream->below && stream->archive)
		archive_read_free(stream->archive);
	rf_stream_close(stream->below);
	g_free(stream->gzip);
	g_free(stream->input);
	g_free(stream);
}

size_t rf_stream_read(rf_stream *stream, char *into, size_t bytes)
{
	size_t done = MIN(bytes, stream->peeked_end - stream->peeked_at);
	memmove(into, stream->peeked + stream->peeked_at, done);
	stream->peeked_at += done;
	while (done < bytes && !stream->ended) {
		size_t pulled =
			stream->raw_file->problem ? 0 : stream->pull(stream, into + done, MIN(bytes - done, INT32_MAX));
		stream->ended = pulled == 0;
		done += pulled;
	}
	return done;
}

struct rf_str rf_stream_head(rf_stream *stream)
{
	if (stream->peeked_end == 0)
		stream->peeked_end = rf_stream_read(stream, stream->peeked, sizeof(stream->peeked));
	return (struct rf_str){ stream->peeked, stream->peeked_end };
}

static bool has_at(rf_stream *stream, size_t offset, struct rf_str magic)
{
	struct rf_str head = rf_stream_head(stream);
	return head.len >= offset + magic.len && memcmp(head.ptr + offset, magic.ptr, magic.len) == 0;
}

ssize_t rf_read_at(int fd, char *into, size_t bytes, int64_t offset)
{
	size_t done = 0;
	for (ssize_t got = 1; done < bytes && got != 0;) {
		got = pread(fd, into + done, bytes - done, offset + (int64_t)done);
		if (got < 0 && errno != EINTR)
			return -1;
		done += (size_t)MAX(got, 0);
	}
	return (ssize_t)done;
}

static size_t pull_file(rf_stream *stream, char *into, size_t bytes)
{
	struct rf_raw_file *raw_file = stream->raw_file;
	ssize_t got;
	do
		got = raw_file->size_bytes == RF_ABSENT
			      ? read(raw_file->fd, into, bytes)
			      : pread(raw_file->fd, into,
				      MIN(bytes, (size_t)(raw_file->size_bytes - raw_file->position)),
				      raw_file->position);
	while (got < 0 && errno == EINTR);
	if (got < 0)
		return fail(stream, "cannot read it", g_strerror(errno));
	raw_file->position += got;
	*raw_file->progress_bytes += got;
	return (size_t)got;
}

static bool refill_gzip(rf_stream *stream)
{
	if (stream->gzip->avail_in == 0) {
		stream->gzip->next_in = (uint8_t *)stream->input;
		stream->gzip->avail_in = (uint32_t)rf_stream_read(stream->below, stream->input, INPUT_BYTES);
	}
	return stream->gzip->avail_in > 0;
}

/* Zeros may pad the end of a file; anything else must be a further member. */
static bool start_gzip_member(rf_stream *stream)
{
	struct inflate_state *gzip = stream->gzip;
	for (; refill_gzip(stream) && *gzip->next_in == 0; gzip->avail_in--)
		gzip->next_in++;
	if (gzip->avail_in == 0)
		return false;
	if (*gzip->next_in != 0x1f)
		return fail(stream, "something else follows its gzip data",
			    "were a compressed and a plain file joined?");
	isal_inflate_reset(gzip);
	gzip->crc_flag = ISAL_GZIP;
	return true;
}

static size_t pull_gzip(rf_stream *stream, char *into, size_t bytes)
{
	struct inflate_state *gzip = stream->gzip;
	for (;;) {
		if (gzip->block_state == ISAL_BLOCK_FINISH && !start_gzip_member(stream))
			return 0;
		bool fed = refill_gzip(stream);
		gzip->next_out = (uint8_t *)into;
		gzip->avail_out = (uint32_t)bytes;
		int outcome = isal_inflate(gzip);
		if (outcome < 0 || outcome == ISAL_NEED_DICT)
			return fail(stream,
				    outcome == ISAL_INCORRECT_CHECKSUM
					    ? "its gzip data is corrupt: the checksum is wrong"
					    : "its gzip data is corrupt",
				    NULL);
		if (gzip->avail_out < bytes)
			return bytes - gzip->avail_out;
		if (!fed && gzip->block_state != ISAL_BLOCK_FINISH)
			return fail(stream, "its gzip data is truncated",
				    "fetch it again, or wait until it is written");
	}
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
	(void)archive;
	rf_stream *stream = context;
	size_t got = rf_stream_read(stream->below, stream->input, INPUT_BYTES);
	static const char zeros[TAR_BLOCK_BYTES];
	if (got)
		stream->ends_in_zeros =
			got >= sizeof(zeros) && memcmp(stream->input + got - sizeof(zeros), zeros, sizeof(zeros)) == 0;
	stream->pulled_bytes += (int64_t)got;
	*bytes = stream->input;
	return (la_ssize_t)got;
}

static size_t fail_archive(rf_stream *stream)
{
	const char *cause = archive_error_string(stream->archive);
	/*
	 * libarchive cannot raise zstd's bound on the window, and each file being read would hold up to 2 GiB for it.
	 */
	if (cause && strstr(cause, ZSTD_getErrorString(ZSTD_error_frameParameter_windowTooLarge)))
		return fail(stream, "its zstd data needs a window of more than 128 MiB",
			    "unpack it with zstd -dc --long=31, and pipe that to ratefit");
	return fail(stream, "the archive is truncated or corrupt", cause);
}

static size_t pull_archive(rf_stream *stream, char *into, size_t bytes)
{
	la_ssize_t got = archive_read_data(stream->archive, into, bytes);
	if (got < 0)
		return fail_archive(stream);
	if (got == 0 && stream->below &&
	    (archive_filter_bytes(stream->archive, -1) < stream->pulled_bytes ||
	     rf_stream_read(stream->below, into, 1)))
		return fail(stream, "something else follows its compressed data",
			    "were a compressed and a plain file joined?");
	return (size_t)got;
}

static rf_stream *open_filter(rf_stream *below, int (*support)(struct archive *))
{
	rf_stream *stream = layer(pull_archive, below->raw_file, below);
	stream->archive = archive_read_new();
	support(stream->archive);
	archive_read_support_format_raw(stream->archive);
	archive_read_support_format_empty(stream->archive);
	struct archive_entry *entry;
	int outcome = archive_read_open(stream->archive, stream, NULL, feed_archive, NULL);
	if (outcome == ARCHIVE_OK)
		outcome = archive_read_next_header(stream->archive, &entry);
	if (outcome < 0)
		fail_archive(stream);
	stream->ended = outcome != ARCHIVE_OK;
	return stream;
}

/* NULL if the stream is not compressed. */
static rf_stream *decompressor(rf_stream *below)
{
	if (has_at(below, 0, RF_STR("\x1f\x8b"))) {
		rf_stream *stream = layer(pull_gzip, below->raw_file, below);
		stream->gzip = g_new(struct inflate_state, 1);
		isal_inflate_init(stream->gzip);
		stream->gzip->crc_flag = ISAL_GZIP;
		return stream;
	}
	if (has_at(below, 0, RF_STR("\x28\xb5\x2f\xfd")) || has_at(below, 0, RF_STR("\x50\x2a\x4d\x18")))
		return open_filter(below, archive_read_support_filter_zstd);
	if (has_at(below, 0, RF_STR("\3757zXZ")))
		return open_filter(below, archive_read_support_filter_xz);
	return has_at(below, 0, RF_STR("BZh")) ? open_filter(below, archive_read_support_filter_bzip2) : NULL;
}

static rf_stream *decompressed(rf_stream *stream)
{
	rf_stream *above;
	for (int layers = 0; layers < MOST_LAYERS && (above = decompressor(stream)); layers++)
		stream = above;
	return stream;
}

rf_stream *rf_stream_open(struct rf_raw_file *raw_file)
{
	return decompressed(layer(pull_file, raw_file, NULL));
}

bool rf_stream_is_plain(const rf_stream *stream)
{
	return stream->pull == pull_file && stream->raw_file->size_bytes != RF_ABSENT;
}

bool rf_stream_is_tar(rf_stream *stream)
{
	return has_at(stream, 257, RF_STR("ustar\0")) || has_at(stream, 257, RF_STR("ustar  \0"));
}

rf_tar *rf_tar_open(rf_stream *stream)
{
	rf_tar *tar = g_new(rf_tar, 1);
	tar->reader = layer(NULL, stream->raw_file, stream);
	struct archive *archive = tar->reader->archive = archive_read_new();
	archive_read_support_format_tar(archive);
	archive_read_set_options(archive, "tar:read_concatenated_archives");
	if (archive_read_open(archive, tar->reader, NULL, feed_archive, NULL) != ARCHIVE_OK)
		fail_archive(tar->reader);
	return tar;
}

void rf_tar_close(rf_tar *tar)
{
	if (tar)
		rf_stream_close(tar->reader);
	g_free(tar);
}

rf_stream *rf_tar_next(rf_tar *tar, const char **name)
{
	rf_stream *reader = tar->reader;
	struct archive_entry *entry;
	while (!reader->raw_file->problem) {
		int outcome = archive_read_next_header(reader->archive, &entry);
		if (outcome == ARCHIVE_EOF && reader->ends_in_zeros)
			break;
		if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) {
			fail_archive(reader);
		} else if (archive_entry_filetype(entry) == AE_IFREG) {
			rf_stream *member = layer(pull_archive, reader->raw_file, NULL);
			member->archive = reader->archive;
			*name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "?";
			return decompressed(member);
		}
	}
	return NULL;
}
