#include "retryd/certs/bundle.h"

#include "retryd/base/file.h"
#include "retryd/certs/system_trust.h"

#include <errno.h>
#include <glob.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

/* The attribute by which Java tells a trusted certificate from any other in a store. */
static const char *const java_trusted_usage = "2.16.840.1.113894.746875.1.1";

void bundle_clear(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++)
        blob_release(bundle->items[i]);
    free(bundle->items);
    *bundle = (struct bundle){0};
}

static bool has(const struct bundle *bundle, struct slice der)
{
    for (size_t i = 0; i < bundle->count; i++)
        if (slice_equal(blob_slice(bundle->items[i]), der))
            return true;
    return false;
}

static void add_der(struct bundle *bundle, struct slice der)
{
    if (has(bundle, der))
        return;
    bundle->items = array_extend(bundle->items, bundle->count, sizeof(struct blob *));
    bundle->items[bundle->count++] = blob_new(der);
}

void bundle_add(struct bundle *bundle, X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    add_der(bundle, (struct slice){must(der), (size_t)length});
    OPENSSL_free(der);
}

void bundle_add_all(struct bundle *bundle, const struct bundle *other)
{
    for (size_t i = 0; i < other->count; i++)
        add_der(bundle, blob_slice(other->items[i]));
}

static X509 *parse(struct slice der)
{
    X509 *certificate =
        d2i_X509_AUX(NULL, &(const unsigned char *){(const void *)der.ptr}, (long)der.len);
    ERR_clear_error();
    return certificate;
}

X509 *bundle_parse(const struct bundle *bundle, size_t index)
{
    return parse(blob_slice(bundle->items[index]));
}

/* Returns the certificate without the trust settings that may follow it. Empty unless it has the
 * outline of one: a sequence of three. */
static struct slice certificate_in(struct slice der)
{
    const unsigned char *end = (const unsigned char *)der.ptr;
    ASN1_SEQUENCE_ANY *parts = d2i_ASN1_SEQUENCE_ANY(NULL, &end, (long)der.len);
    der.len = sk_ASN1_TYPE_num(parts) == 3 ? (size_t)((const char *)end - der.ptr) : 0;
    sk_ASN1_TYPE_pop_free(parts, ASN1_TYPE_free);
    return der;
}

/* One damaged certificate makes most programs refuse a whole bundle. Those of the system are taken
 * unparsed. */
enum source { OF_SYSTEM, OF_USER };

static bool add_if_sound(struct bundle *bundle, struct slice der, enum source source)
{
    if (has(bundle, der))
        return true;
    X509 *parsed = source == OF_USER ? parse(der) : NULL;
    bool is_sound = source == OF_USER ? parsed != NULL : certificate_in(der).len > 0;
    X509_free(parsed);
    if (is_sound)
        add_der(bundle, der);
    return is_sound;
}

static BIO *open_pem(const char *path, struct buffer *why)
{
    struct buffer content = {0};
    const char *problem = file_read(path, &content);
    BIO *memory = problem ? NULL : must(BIO_new(BIO_s_mem()));
    if (memory)
        BIO_write(memory, buffer_text(&content), (int)content.len);
    else
        complain(why, "cannot read %s: %s", path, problem);
    buffer_clear(&content);
    return memory;
}

static bool add_all_in(struct bundle *bundle, BIO *pem, enum source source)
{
    unsigned char *bytes = NULL;
    long length = 0;
    bool has_any = false;
    /* A damaged block does not hide those after it. */
    for (bool is_at_end = false; !is_at_end; ERR_clear_error()) {
        if (PEM_bytes_read_bio(&bytes, &length, NULL, PEM_STRING_X509_TRUSTED, pem, NULL,
                               (char[]){""})) {
            has_any |= add_if_sound(bundle, (struct slice){(char *)bytes, (size_t)length}, source);
            OPENSSL_free(bytes);
        } else {
            is_at_end =
                ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE || BIO_eof(pem);
        }
    }
    BIO_free(pem);
    return has_any;
}

void bundle_add_pem(struct bundle *bundle, struct slice text)
{
    add_all_in(bundle, must(BIO_new_mem_buf(text.ptr, (int)text.len)), OF_USER);
}

bool bundle_add_file(struct bundle *bundle, const char *path, struct buffer *why)
{
    BIO *pem = open_pem(path, why);
    return pem && (add_all_in(bundle, pem, OF_USER) ||
                   complain(why, "%s has no certificate in PEM form", path));
}

/* JKS, and PKCS12 with no password, hold each certificate in plain DER, a fixed distance after the
 * name of its type. Returns whether there was any. */
static bool add_plain_entries(struct bundle *bundle, struct slice store)
{
    const struct {
        struct slice type;
        size_t gap;
    } formats[] = {{SLICE("\0\5X.509"), 4}, {SLICE("\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"), 8}};
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct slice type = formats[i].type;
        struct slice rest = store;
        while ((rest = slice_skip(rest, slice_search(rest, type) + type.len + formats[i].gap)).len)
            has_any |= add_if_sound(bundle, certificate_in(rest), OF_USER);
    }
    return has_any;
}

static void add_encrypted_entries(struct bundle *bundle, struct slice der, const char *password)
{
    STACK_OF(X509) *certificates = NULL;
    PKCS12 *store =
        d2i_PKCS12(NULL, &(const unsigned char *){(const void *)der.ptr}, (long)der.len);
    PKCS12_parse(store, password, NULL, NULL, &certificates);
    for (int i = 0; i < sk_X509_num(certificates); i++)
        bundle_add(bundle, sk_X509_value(certificates, i));
    sk_X509_pop_free(certificates, X509_free);
    PKCS12_free(store);
}

void bundle_add_keystore(struct bundle *bundle, const char *path, const char *password)
{
    struct buffer content = {0};
    if (!file_read(path, &content) && !add_plain_entries(bundle, buffer_slice(&content)))
        add_encrypted_entries(bundle, buffer_slice(&content), password);
    ERR_clear_error();
    buffer_clear(&content);
}

static bool had_descriptors(void)
{
    return errno != EMFILE && errno != ENFILE;
}

static bool add_if_readable(struct bundle *bundle, const char *path, enum source source)
{
    struct buffer ignored = {0};
    errno = 0;
    BIO *pem = open_pem(path, &ignored);
    bool is_whole = pem || had_descriptors();
    if (pem)
        add_all_in(bundle, pem, source);
    buffer_clear(&ignored);
    return is_whole;
}

static bool add_folders(struct bundle *bundle, const char *folders, enum source source)
{
    bool is_whole = true;
    for (struct slice folder, rest = slice_of(folders); slice_next_item(&rest, ":", &folder);) {
        char *hashed_names = xformat("%.*s/*.[0-9]", SLICE_ARG(folder));
        glob_t found = {0};
        errno = 0;
        is_whole &= glob(hashed_names, GLOB_ERR, NULL, &found) == 0 || had_descriptors();
        for (size_t i = 0; i < found.gl_pathc; i++)
            is_whole &= add_if_readable(bundle, found.gl_pathv[i], source);
        globfree(&found);
        free(hashed_names);
    }
    return is_whole;
}

void bundle_add_folders(struct bundle *bundle, const char *folders)
{
    add_folders(bundle, folders, OF_USER);
}

bool bundle_add_system(struct bundle *bundle)
{
    const struct system_trust *trust = system_trust();
    return add_if_readable(bundle, trust->file, OF_SYSTEM) &&
           add_folders(bundle, trust->folders, OF_SYSTEM);
}

static void take_bytes(BIO *memory, struct buffer *out)
{
    char *bytes = NULL;
    long length = BIO_get_mem_data(memory, &bytes);
    buffer_add(out, (struct slice){bytes, (size_t)length});
    BIO_free(memory);
}

void bundle_write_pem(const struct bundle *bundle, struct buffer *out)
{
    BIO *memory = must(BIO_new(BIO_s_mem()));
    for (size_t i = 0; i < bundle->count; i++) {
        struct slice der = certificate_in(blob_slice(bundle->items[i]));
        PEM_write_bio(memory, PEM_STRING_X509, "", (const unsigned char *)der.ptr, (long)der.len);
    }
    take_bytes(memory, out);
}

void bundle_write_pkcs12(const struct bundle *bundle, struct buffer *out)
{
    STACK_OF(PKCS12_SAFEBAG) *bags = must(sk_PKCS12_SAFEBAG_new_null());
    STACK_OF(PKCS7) *safes = NULL;
    for (size_t i = 0; i < bundle->count; i++) {
        struct slice der = certificate_in(blob_slice(bundle->items[i]));
        ASN1_STRING text = {(int)der.len, V_ASN1_SEQUENCE, (unsigned char *)der.ptr};
        PKCS12_SAFEBAG *bag = must(
            PKCS12_item_pack_safebag(&(ASN1_TYPE){V_ASN1_SEQUENCE, .value.sequence = &text},
                                     ASN1_ITEM_rptr(ASN1_ANY), NID_x509Certificate, NID_certBag));
        char *alias = xformat("retryd-%zu", i);
        sk_PKCS12_SAFEBAG_push(bags, bag);
        PKCS12_add_friendlyname_asc(bag, alias, -1);
        PKCS12_add1_attr_by_txt(bag, java_trusted_usage, V_ASN1_OBJECT,
                                (const unsigned char *)OBJ_nid2obj(NID_anyExtendedKeyUsage), -1);
        free(alias);
    }
    PKCS12_add_safe(&safes, bags, -1, 0, NULL);
    PKCS12 *store = must(PKCS12_add_safes(safes, 0));
    BIO *memory = must(BIO_new(BIO_s_mem()));
    i2d_PKCS12_bio(memory, store);
    take_bytes(memory, out);
    PKCS12_free(store);
    sk_PKCS7_pop_free(safes, PKCS7_free);
    sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}

bool key_pair_load(const char *certificate_path, const char *key_path, X509 **certificate,
                   EVP_PKEY **key, struct buffer *why)
{
    BIO *certificate_pem = open_pem(certificate_path, why);
    BIO *key_pem = certificate_pem ? open_pem(key_path, why) : NULL;
    /* The empty password keeps OpenSSL from asking for one on the terminal. */
    *key = key_pem ? PEM_read_bio_PrivateKey(key_pem, NULL, NULL, (char[]){""}) : NULL;
    *certificate = key_pem ? PEM_read_bio_X509_AUX(certificate_pem, NULL, NULL, NULL) : NULL;
    bool match = *certificate && *key && X509_check_private_key(*certificate, *key) == 1;
    if (key_pem && !*certificate)
        complain(why, "%s has no certificate in PEM form", certificate_path);
    else if (key_pem && !*key)
        complain(why, "%s has no unencrypted private key in PEM form", key_path);
    else if (key_pem && !match)
        complain(why, "the key in %s does not match %s", key_path, certificate_path);
    ERR_clear_error();
    BIO_free(certificate_pem);
    BIO_free(key_pem);
    return match;
}

struct short_text certificate_android_name(X509 *certificate)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%08lx.0", X509_subject_name_hash_old(certificate));
    return name;
}
