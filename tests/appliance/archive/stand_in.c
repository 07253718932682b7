/* A stand-in for the archive's library, with the same C interface. It uses no network.
 *
 * It reads these files in FOLDER, which the compiler's command line defines:
 *   login     the right corp id and secret, with a space between them
 *   rows      a row on each line: its seq, a space, and its JSON
 *   fault     a function's name, and then "hang", "abort", "expired", "limit N", "errcode N" or "return N"
 *   file-*    media, by sdkfileid
 * It writes its process id to `pid`, the proxy that it was given to `proxy`, and a line for each
 * decryption to `decryptions`. It creates `hanging` when it hangs.
 *
 * An encrypted record is its key, a full stop, and the record in hex.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PIECE_BYTES (512 * 1024)

typedef struct { char *bytes; size_t length; } Slice;
typedef struct { char bytes[PIECE_BYTES]; int length; char next[24]; int is_last; } Media;

static int is_initialised;

static FILE *open_file(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", FOLDER, name);
    return fopen(path, mode);
}

/* Returns the number in the fault, if it is of this kind and for this function. */
static int fault(const char *function, const char *kind) {
    char faulty[32] = "", how[32] = "";
    int number = 1;
    FILE *file = open_file("fault", "r");
    if (!file) return 0;
    int fields = fscanf(file, "%31s %31s %d", faulty, how, &number);
    fclose(file);
    return fields >= 2 && !strcmp(faulty, function) && !strcmp(how, kind) ? number : 0;
}

/* Every call prints something that looks like a reply, and then misbehaves if it is told to. */
static int enter(const char *function) {
    printf("\"done\"\n{\"code\":1}\nlibrary chatter from %s", function);
    fflush(stdout);
    fprintf(stderr, "library chatter from %s\n", function);
    if (fault(function, "abort")) abort();
    if (fault(function, "hang")) {
        fclose(open_file("hanging", "w"));
        for (;;) pause();
    }
    return fault(function, "return");
}

void *NewSdk(void) { return malloc(1); }
void DestroySdk(void *sdk) { free(sdk); }

int Init(void *sdk, const char *corp_id, const char *secret) {
    char right_id[128], right_secret[128];
    FILE *file = open_file("pid", "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    int code = enter("Init");
    if (code) return code;
    file = open_file("login", "r");
    is_initialised = sdk && fscanf(file, "%127s %127s", right_id, right_secret) == 2 &&
                     !strcmp(corp_id, right_id) && !strcmp(secret, right_secret);
    fclose(file);
    return is_initialised ? 0 : 40001;
}

int GetChatData(void *sdk, unsigned long long after, unsigned limit, const char *proxy,
                const char *login, int timeout, Slice *page) {
    int code = enter("GetChatData");
    if (code) return code;
    if (!sdk || !is_initialised || limit < 1 || limit > 1000 || timeout < 1) return 10000;
    if (after > 0 && fault("GetChatData", "expired")) return 10010;
    FILE *file = open_file("proxy", "w");
    fprintf(file, "%s %s", proxy, login);
    fclose(file);

    unsigned most = fault("GetChatData", "limit");
    int errcode = most && limit > most ? 301058 : fault("GetChatData", "errcode");
    FILE *out = open_memstream(&page->bytes, &page->length);
    fprintf(out, "{\"errcode\":%d,\"errmsg\":\"\",\"chatdata\":[", errcode);
    char *line = NULL, *row;
    size_t capacity = 0;
    unsigned count = 0;
    file = open_file("rows", "r");
    while (!errcode && count < limit && getline(&line, &capacity, file) > 0) {
        if (strtoull(line, &row, 10) > after) fprintf(out, "%s%s", count++ ? "," : "", row);
    }
    fclose(file);
    free(line);
    fputs("]}", out);
    fclose(out);
    return 0;
}

int DecryptData(const char *key, const char *encrypted, Slice *record) {
    if (!is_initialised) abort();
    int code = enter("DecryptData");
    if (code) return code;
    FILE *log = open_file("decryptions", "a");
    fputc('\n', log);
    fclose(log);
    size_t key_length = strlen(key);
    if (strncmp(encrypted, key, key_length) || encrypted[key_length] != '.') return 10006;
    const char *hex = encrypted + key_length + 1;
    record->length = strlen(hex) / 2;
    record->bytes = calloc(record->length + 1, 1);
    for (size_t at = 0; at < record->length; at++) {
        char digits[] = {hex[2 * at], hex[2 * at + 1], 0};
        record->bytes[at] = strtol(digits, NULL, 16);
    }
    if (strstr(record->bytes, "abort the library")) abort();
    return 0;
}

int GetMediaData(void *sdk, const char *index, const char *file_id, const char *proxy,
                 const char *login, int timeout, Media *media) {
    int code = enter("GetMediaData");
    if (code) return code;
    if (!sdk || !is_initialised || !proxy || !login || timeout < 1) return 10000;
    FILE *file = open_file(file_id, "r");
    if (!file) return 10005;
    fseek(file, atol(index), SEEK_SET);
    media->length = fread(media->bytes, 1, PIECE_BYTES, file);
    snprintf(media->next, sizeof media->next, "%ld", ftell(file));
    media->is_last = fgetc(file) == EOF;
    fclose(file);
    return 0;
}

Slice *NewSlice(void) { return calloc(1, sizeof(Slice)); }
void FreeSlice(Slice *slice) { free(slice->bytes); free(slice); }
char *GetContentFromSlice(Slice *slice) { return slice->bytes; }
int GetSliceLen(Slice *slice) { return slice->length; }

Media *NewMediaData(void) { return calloc(1, sizeof(Media)); }
void FreeMediaData(Media *media) { free(media); }
char *GetData(Media *media) { return media->bytes; }
int GetDataLen(Media *media) { return media->length; }
char *GetOutIndexBuf(Media *media) { return media->next; }
int GetIndexLen(Media *media) { return strlen(media->next); }
int IsMediaDataFinish(Media *media) { return media->is_last; }
