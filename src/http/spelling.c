/* Words can be compressed, and random characters cannot. A text passes for words if a code made for
 * words writes it in fewer bits than its alphabet needs. Each bit that it must save halves the
 * chance that a random text does so. */
#include "retryd/http/spelling.h"

#include <ctype.h>
#include <sys/param.h>

enum { LETTERS = 26, WORD_START = LETTERS };

/* The bits for each letter from a to z. Each row is a Huffman code, made from the pairs of letters
 * in English words and in the names of packages, folders and API operations. */
static const char letter_bits[LETTERS + 1][LETTERS + 1] = {
    "85458759597443959342667868", /* after a */
    "36563657457356457446477667", /* after b */
    "37573774484478369453588869", /* after c */
    "35552657377566458546576979", /* after d */
    "56435668688453757334756578", /* after e */
    "47673478298478368455488859", /* after f */
    "47562755498465459346487979", /* after g */
    "37562778388657358554587959", /* after h */
    "53455559999552359644969896", /* after i */
    "37562878598767267838487899", /* after j */
    "46552557387556558535577868", /* after k */
    "37653778297468369755468858", /* after l */
    "25762778498557439757588979", /* after m */
    "47443537487665569633568879", /* after n */
    "66458658686442559354465779", /* after o */
    "37553775497477349354588959", /* after p */
    "67667767789358767653177789", /* after q */
    "37552768396556469644568959", /* after r */
    "46463664486556447633577969", /* after s */
    "37563774287667469445587859", /* after t */
    "54554769598443749333899798", /* after u */
    "37661878398767459766789889", /* after v */
    "27763775398565369536887899", /* after w */
    "46453566486546637543677658", /* after x */
    "45454657587444438534676887", /* after y */
    "27772686398567379768687855", /* after z */
    "45445556467445547434566788", /* at the start of a word */
};

/* The bits for everything else. */
enum {
    DIGIT_BITS = 4,
    PUNCTUATION_BITS = 5,   /* between two words */
    TURN_BITS = 4,          /* to a number, from one, or to a capital that begins a word */
    FIRST_CAPITAL_BITS = 1, /* after punctuation, or at the start */
    ACRONYM_BITS = 6,       /* for a capital after a capital */
    MIXED_CASE_BITS = 4,    /* once */
};

enum { SHORTEST_HEX_ID = 4, FEWEST_GROUPS = 3, SHORTEST_GROUP = 4 };

enum kind { LOWER = 1, UPPER = 2, MIXED_CASE = LOWER | UPPER, DIGIT = 4, OTHER = 8 };

static const byte_set alphanumeric = {['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1};

static unsigned kinds_in(struct slice text)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        kinds |= islower(c) ? LOWER : isupper(c) ? UPPER : isdigit(c) ? DIGIT : OTHER;
    }
    return kinds;
}

/* `before` is 0 at the start of a word. */
static int character_bits(unsigned char before, unsigned char c, bool is_mixed)
{
    if (isdigit(c))
        return DIGIT_BITS + (isalpha(before) ? TURN_BITS : 0);
    bool is_capital = is_mixed && isupper(c);
    if (is_capital && isupper(before))
        return ACRONYM_BITS;
    if (!is_capital && isalpha(before))
        return letter_bits[tolower(before) - 'a'][tolower(c) - 'a'] - '0';
    int lead = before ? TURN_BITS : is_capital ? FIRST_CAPITAL_BITS : 0;
    return lead + letter_bits[WORD_START][tolower(c) - 'a'] - '0';
}

static int64_t word_bits(struct slice word, bool is_mixed)
{
    int64_t bits = 0;
    for (size_t i = 0; i < word.len; i++)
        bits += character_bits(i ? (unsigned char)word.ptr[i - 1] : 0, (unsigned char)word.ptr[i],
                               is_mixed);
    return bits;
}

static bool is_hex_id(struct slice word)
{
    static const byte_set lower_hex = {['0' ... '9'] = 1, ['a' ... 'f'] = 1};
    static const byte_set upper_hex = {['0' ... '9'] = 1, ['A' ... 'F'] = 1};
    return word.len >= SHORTEST_HEX_ID &&
           MAX(slice_span(word, lower_hex), slice_span(word, upper_hex)) == word.len;
}

/* Whether the text is groups of one length between dashes, as keys that people type are. */
static bool is_grouped(struct slice rest)
{
    size_t length = slice_span(rest, alphanumeric);
    size_t count = 0;
    for (struct slice group; slice_next_item(&rest, "-", &group); count++)
        if (group.len != length || slice_span(group, alphanumeric) != length)
            return false;
    return length >= SHORTEST_GROUP && count >= FEWEST_GROUPS;
}

/* The tenths of a bit in each character of a token with these kinds. The alphabets are base64,
 * base62, both cases, base36 and one case. */
static int64_t alphabet_tenths(unsigned kinds)
{
    if (kinds & OTHER)
        return 60;
    if ((kinds & MIXED_CASE) == MIXED_CASE)
        return kinds & DIGIT ? 59 : 57;
    return kinds & DIGIT ? 51 : 47;
}

/* A short word has little room to save bits, so it gets the benefit of the doubt. */
static int64_t bits_to_save(int64_t length)
{
    enum { EVEN_LENGTH = 12, MOST_BITS = 20 };
    return MIN((length - EVEN_LENGTH) * 3 / 2, MOST_BITS);
}

/* Numbers and hex ids are left out, lest what they save hide a random word beside them. What is not
 * ASCII is a word of some language, and costs nothing. */
bool is_spelt_like_words(struct slice text)
{
    bool has_groups = is_grouped(text);
    unsigned kinds = kinds_in(text) & (has_groups ? ~(unsigned)OTHER : ~0U);
    bool is_mixed = (kinds & MIXED_CASE) == MIXED_CASE;
    int64_t bits = is_mixed ? MIXED_CASE_BITS : 0;
    int64_t length = 0;
    for (struct slice rest = text, word; rest.len; rest = slice_skip(rest, word.len + 1)) {
        word = slice_first(rest, slice_span(rest, alphanumeric));
        if (is_hex_id(word))
            continue;
        bool has_mark = word.len < rest.len && !has_groups;
        bits += word_bits(word, is_mixed);
        bits += has_mark && (unsigned char)rest.ptr[word.len] < 0x80 ? PUNCTUATION_BITS : 0;
        length += (int64_t)word.len + has_mark;
    }
    /* A slug's words may happen to be of one length. Few keys in groups are lower case alone. */
    int64_t margin = has_groups && kinds == LOWER ? 0 : bits_to_save(length);
    return bits + margin <= length * alphabet_tenths(kinds) / 10;
}
