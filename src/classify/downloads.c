#include "retryd/classify/downloads.h"

#include <ctype.h>

enum { LONGEST_EXTENSION = 11 };

/* Each has a space on both sides. A playlist such as m3u8 is left out, since its server may hold
 * the answer until there is a new segment. */
static const char extensions[] =
    " tgz whl egg gem crate jar war aar pom module nupkg deb udeb ddeb rpm apk ipa aab conda snap "
    "vsix phar"
    " msi exe dmg pkg appimage so dll dylib wasm node bin img iso qcow2 vmdk pack idx bundle"
    " zip tar gz bz2 xz zst lz4 lzma 7z rar txz tbz tbz2 tzst cab"
    " sha1 sha256 sha512 md5 asc sig"
    " safetensors gguf onnx pt pth ckpt npz parquet"
    " png jpg jpeg gif webp avif heic bmp tif tiff ico woff woff2 ttf otf"
    " mp4 m4v m4s m4a mov mkv webm avi mp3 ogg opus flac wav ";

/* The places of Go's modules and checksums, of container registries and of apt's indexes. A path is
 * tried against a pattern only if it has the segment. */
static const struct {
    const char *segment, *pattern;
} places[] = {{"@v", "*/@v/*"},
              {"@latest", "*/@latest"},
              {"sumdb", "*/sumdb/*"},
              {"manifests", "*/v2/*/manifests/*"},
              {"dists", "*/dists/*Release"}};

/* How the User-Agent begins. General clients such as curl and wget also start slow jobs, and helm
 * and kubectl also watch. */
static const char *const agents[] = {
    "git/",        "git-lfs/",        "JGit/",       "go-git/",       "pip/",
    "uv/",         "poetry/",         "pdm/",        "conda/",        "mamba/",
    "libmamba/",   "micromamba/",     "npm/",        "yarn/",         "pnpm/",
    "cargo/",      "cargo ",          "rustup/",     "Apache-Maven/", "Gradle/",
    "Coursier/",   "Bazel/",          "Debian APT-", "libdnf",        "ZYpp ",
    "apk-tools/",  "pacman/",         "Homebrew/",   "Nix/",          "bundler/",
    "RubyGems/",   "Ruby, RubyGems/", "Composer/",   "NuGet ",        "Dart pub ",
    "Hex/",        "CocoaPods/",      "Conan/",      "vcpkg/",        "skopeo/",
    "containers/", "containerd/",     "buildkit/",   "Buildah/",      "go-containerregistry/",
    "docker/"};

static bool has_listed_extension(struct slice name)
{
    const char *dot = slice_find_last(name, '.');
    struct slice extension = dot ? slice_skip(name, (size_t)(dot + 1 - name.ptr)) : SLICE("");
    char word[LONGEST_EXTENSION + 3] = " ";
    if (extension.len == 0 || extension.len > LONGEST_EXTENSION)
        return false;
    for (size_t i = 0; i < extension.len; i++)
        word[i + 1] = (char)tolower((unsigned char)extension.ptr[i]);
    word[extension.len + 1] = ' ';
    return strstr(extensions, word) != NULL;
}

static bool is_digest(struct slice name)
{
    static const byte_set hex_digits = {['0' ... '9'] = 1, ['a' ... 'f'] = 1};
    if (name.len < 40)
        return false;
    bool is_labelled = slice_consume(&name, "sha256:") || slice_consume(&name, "sha256%3A") ||
                       slice_consume(&name, "sha256-") || slice_consume(&name, "sha512:");
    return (is_labelled || name.len == 40 || name.len == 64 || name.len == 128) && name.len >= 40 &&
           slice_span(name, hex_digits) == name.len;
}

static bool is_place(struct slice segment, struct slice path)
{
    bool is_one = false;
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(places); i++)
        is_one |=
            slice_is(segment, places[i].segment) && slice_glob(slice_of(places[i].pattern), path);
    return is_one;
}

static bool path_names_download(struct slice path)
{
    struct slice rest = slice_skip(path, 1);
    struct slice segment;
    for (bool more = true; more;) {
        more = slice_cut(&rest, '/', &segment);
        if (is_place(segment, path))
            return true;
    }
    return has_listed_extension(segment) || is_digest(segment);
}

static bool is_package_manager(struct slice agent)
{
    int initial = agent.len ? agent.ptr[0] | 0x20 : 0;
    /* Unrolled, this becomes a switch on the first letter. */
#pragma GCC unroll 64
    for (size_t i = 0; i < COUNT_OF(agents); i++)
        if (initial == (agents[i][0] | 0x20) &&
            slice_equal_nocase(slice_first(agent, strlen(agents[i])), slice_of(agents[i])))
            return true;
    return false;
}

bool request_names_download(const struct request *request)
{
    struct slice path = slice_first(request->url.path, slice_find(request->url.path, "?#"));
    return !request->is_upgrade && !request->is_grpc &&
           (head_find(&request->head, HEADER_RANGE) || path_names_download(path) ||
            is_package_manager(head_value(&request->head, HEADER_USER_AGENT)));
}
