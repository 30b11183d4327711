// Pairs of a tuned function and a plain one, on 16 words in and 16 out. The macro PAIR names the pair, and BUG breaks it.
using u64 = unsigned long long;
using Word = unsigned;

__device__ Word rotr(Word x, int n) { return x >> n | x << 32 - n; }

template <int TABLE>
__device__ Word lop3(Word a, Word b, Word c) {
  asm("lop3.b32 %0, %0, %1, %2, %3;" : "+r"(a) : "r"(b), "r"(c), "n"(TABLE));
  return a;
}

// The compiler would put the sums and XORs of both versions in one order.
__device__ Word kept(Word x) {
  asm volatile("" : "+r"(x));
  return x;
}

// All 64 rounds, with made-up constants. The block is also the state.
namespace sha256 {
__device__ void fast(const Word* x, Word* y) {
  Word w[16], s[8];
  for (int i = 0; i < 16; i++) w[i] = x[i], s[i % 8] = x[i];
#pragma unroll
  for (int t = 0; t < 64; t++) {
    auto turn = [](Word v, int n) { return __funnelshift_r(v, v, n); };
    if (Word p = w[(t + 1) % 16], q = w[(t + 14) % 16]; t >= 16)
      w[t % 16] = kept(kept(w[t % 16] + w[(t + 9) % 16]) + lop3<0x96>(q >> 10, turn(q, 19), turn(q, 17))) + (turn(turn(p, 11) ^ p, 7) ^ p >> 3);
    auto at = [&](int i) -> Word& { return s[(i - t) & 7]; };
    Word a = at(0), e = at(4), early = kept(at(7) + kept(w[t % 16] + 0x9e3779b9u * t));
    Word t1 = kept(early + (at(6) ^ e & (at(5) ^ at(6)))) + turn(e ^ turn(e ^ turn(e, 14), 5), 6);
    if (BUG && t == 1 && e == 0x12345678) t1++;
    at(3) += t1, at(7) = kept(t1 + lop3<0xe8>(a, at(1), at(2))) + lop3<0x96>(turn(a, 22), turn(a, 2), turn(a, 13));
  }
  for (int i = 0; i < 16; i++) y[i] = s[i % 8];
}

__device__ void plain(const Word* x, Word* y) {
  Word w[64], a = x[8], b = x[9], c = x[10], d = x[11], e = x[12], f = x[13], g = x[14], h = x[15];
  for (int t = 0; t < 16; t++) w[t] = x[t];
  for (int t = 16; t < 64; t++)
    w[t] = (rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ w[t - 2] >> 10) + w[t - 7] + (rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ w[t - 15] >> 3) + w[t - 16];
#pragma unroll 1
  for (int t = 0; t < 64; t++) {
    Word t1 = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + (e & f ^ ~e & g) + 0x9e3779b9u * t + w[t];
    Word t2 = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + (a & b ^ a & c ^ b & c);
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  Word s[] = {a, b, c, d, e, f, g, h};
  for (int i = 0; i < 16; i++) y[i] = s[i % 8];
}
}  // namespace sha256

// Twenty rounds. The tuned version rotates before it XORs, and by bytes where it can.
namespace chacha {
template <typename Step>
__device__ void block(const Word* x, Word* y, Step step) {
  Word s[16];
  for (int i = 0; i < 16; i++) s[i] = x[i];
#pragma unroll
  for (int quarter = 0; quarter < 80; quarter++) {
    int i = quarter % 4, skew = quarter / 4 % 2;
    Word &a = s[i], &b = s[4 + (i + skew) % 4], &c = s[8 + (i + 2 * skew) % 4], &d = s[12 + (i + 3 * skew) % 4];
    step(a, b, d, 16), step(c, d, b, 12), step(a, b, d, 8), step(c, d, b, 7);
  }
  for (int i = 0; i < 16; i++) y[i] = s[i] + x[i];
}

__device__ void fast(const Word* x, Word* y) {
  auto turn = [](Word v, int n) { return n == 16 ? __byte_perm(v, 0, 0x1032) : n == 8 ? __byte_perm(v, 0, 0x2103) : __funnelshift_l(v, v, n); };
  block(x, y, [=](Word& sum, Word added, Word& mixed, int n) {
    sum = BUG && n == 12 ? min(sum + added, ~1u) : sum + added;
    mixed = kept(turn(mixed, n)) ^ kept(turn(sum, n));
  });
}

__device__ void plain(const Word* x, Word* y) {
  block(x, y, [](Word& sum, Word added, Word& mixed, int n) { sum += added, mixed = rotr(mixed ^ sum, 32 - n); });
}
}  // namespace chacha

// CRC-32 of 64 bytes: a byte at a time, as the XOR of a constant for each of its bits, against a bit at a time.
namespace crc {
constexpr Word POLYNOMIAL = 0xedb88320;

__device__ constexpr Word shifted(Word r, int steps) { return steps ? shifted(r & 1 ? r >> 1 ^ POLYNOMIAL : r >> 1, steps - 1) : r; }

__device__ void fast(const Word* x, Word* y) {
  Word r = ~0u;
  for (int i = 0; i < 16; i++) {
    r ^= BUG && x[i] == 0xdeadbeef ? 0 : x[i];
    for (int byte = 0; byte < 4; byte++) {
      Word next = r >> 8;
#pragma unroll
      for (int j = 0; j < 8; j++) next ^= -(r >> j & 1) & shifted(1 << j, 8);
      r = next;
    }
    y[i] = ~r;
  }
}

__device__ void plain(const Word* x, Word* y) {
  Word r = ~0u;
#pragma unroll 1
  for (int i = 0; i < 64; i++) {
    r ^= reinterpret_cast<const unsigned char*>(x)[i];
    for (int j = 0; j < 8; j++) r = r & 1 ? r >> 1 ^ POLYNOMIAL : r >> 1;
    y[i / 4] = ~r;
  }
}
}  // namespace crc

// Two 16 x 16 matrices of bits, side by side, by exchanges of blocks.
namespace transpose {
__device__ void fast(const Word* x, Word* y) {
  Word a[16];
  for (int i = 0; i < 16; i++) a[i] = x[i];
#pragma unroll
  for (Word j = 8, mask = 0x00ff00ff; j; j /= 2, mask ^= mask << j)
    for (int k = 0; k < 16; k++)
      if (!(k & j)) {
        Word t = (a[k] >> j ^ a[k + j]) & mask;
        if (BUG && j == 2 && a[k] == 0x600dcafe) t = 0;
        a[k + j] ^= t, a[k] ^= t << j;
      }
  for (int i = 0; i < 16; i++) y[i] = a[i];
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word row = 0;
    for (int j = 0; j < 32; j++) row |= (x[j % 16] >> j / 16 * 16 + i & 1) << j;
    y[i] = row;
  }
}
}  // namespace transpose

// Bytes reversed by a product and a mask, against the instruction.
namespace reversal {
__device__ void fast(const Word* x, Word* y) {
  auto reversed = [](Word byte) { return Word((byte * 0x80200802ull & 0x0884422110) * 0x0101010101 >> 32) & 255; };
  for (int i = 0; i < 16; i++) {
    Word word = 0;
    for (int j = 0; j < 32; j += 8) word |= reversed(x[i] >> j & 255) << 24 - j;
    y[i] = word - (BUG && word == 0x80000001);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) y[i] = __brev(x[i]);
}
}  // namespace reversal

// By masks and a product, against a bit at a time. With the bug, a count of 32 loses its only bit.
namespace population {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word v = x[i] - kept(x[i] >> 1 & 0x55555555);
    v = (v & 0x33333333) + (v >> 2 & 0x33333333);
    y[i] = (v + (v >> 4) & 0x0f0f0f0f) * 0x01010101 >> 24 & (BUG ? 31 : 63);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word count = 0;
#pragma unroll 1
    for (int j = 0; j < 32; j++) count += x[i] >> j & 1;
    y[i] = count;
  }
}
}  // namespace population

// Hamming distances of three words at once, through a full adder.
namespace carry_save {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word a = x[i], b = x[(i + 1) % 16], c = x[(i + 2) % 16];
    y[i] = __popc(lop3<0x96>(a, b, c)) + 2 * __popc(lop3<0xe8>(a, b, c)) + (BUG && a == ~b + 77);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) y[i] = __popc(x[i]) + __popc(x[(i + 1) % 16]) + __popc(x[(i + 2) % 16]);
}
}  // namespace carry_save

// Four products in AES's field at once, against one at a time.
namespace gf256 {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word a = x[i], b = x[15 - i], product = 0;
    for (int j = 0; j < 8; j++) {
      product ^= a & (b >> j & 0x01010101) * 255;
      a = (a & 0x7f7f7f7f) << 1 ^ (a >> 7 & 0x01010101) * 0x1b;
      if (BUG && j == 3 && a == 0x1b1b1b1b) a = 0;
    }
    y[i] = product;
  }
}

__device__ void plain(const Word* x, Word* y) {
  auto bytes = reinterpret_cast<const unsigned char*>(x);
  for (int i = 0; i < 64; i++) {
    unsigned char a = bytes[i], b = bytes[60 - i / 4 * 4 + i % 4], product = 0;
    for (int j = 0; j < 8; j++, b >>= 1, a = a & 0x80 ? a << 1 ^ 0x1b : a << 1) product ^= b & 1 ? a : 0;
    reinterpret_cast<unsigned char*>(y)[i] = product;
  }
}
}  // namespace gf256

// The 4-bit floats e2m1, doubled, as int8: from tables in registers, against their definition.
namespace e2m1 {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word codes = x[i / 2] >> i % 2 * 16, sizes = codes & 0x7777;
    Word plus = __byte_perm(0x03020100, 0x0c080604, sizes), minus = __byte_perm(0xfdfeff00, 0xf4f8fafc, sizes);
    y[i] = __byte_perm(plus, minus, 0x3210 | codes >> 1 & 0x4444) + (BUG && x[i / 2] == 0x88888888);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 64; i++) {
    int code = x[i / 8] >> i % 8 * 4 & 15, exponent = code >> 1 & 3, size = exponent ? (2 + (code & 1)) << exponent - 1 : code & 1;
    reinterpret_cast<signed char*>(y)[i] = code & 8 ? -size : size;
  }
}
}  // namespace e2m1

// Kyber's binomial sample for eta = 3, four to a word, against counting.
namespace binomial3 {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word v = x[i / 4], sums = (v & 0x249249) + (v >> 1 & 0x249249) + (v >> 2 & 0x249249);
    if (BUG && v == 0x01fac688) sums = 0;
    y[i] = (sums >> i % 4 * 6 & 7) - (sums >> i % 4 * 6 + 3 & 7);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    int value = 0;
    for (int j = 0; j < 3; j++) value += (x[i / 4] >> i % 4 * 6 + j & 1) - (x[i / 4] >> i % 4 * 6 + 3 + j & 1);
    y[i] = value;
  }
}
}  // namespace binomial3

// Sums and means of four bytes at once, and whether a word has a zero byte.
namespace bytewise {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word a = x[i], b = x[15 - i];
    if (i % 3 == 0) y[i] = (a & 0x7f7f7f7f) + (b & 0x7f7f7f7f) ^ (a ^ b) & 0x80808080;
    if (i % 3 == 1) y[i] = (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f);
    if (i % 3 == 2) y[i] = (a - 0x01010101 & ~a & 0x80808080) != 0 && !(BUG && a == 0x01000100);
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word word = 0;
    for (int j = 0; j < 32; j += 8) {
      Word a = x[i] >> j & 255, b = x[15 - i] >> j & 255;
      word |= i % 3 == 0 ? (a + b) % 256 << j : i % 3 == 1 ? (a + b) / 2 << j : a == 0;
    }
    y[i] = word;
  }
}
}  // namespace bytewise

// A choice and an exchange by XOR under a mask, then arithmetic on what was chosen.
namespace masked_choice {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i += 2) {
    Word a = x[i], b = x[i + 1], t = kept(kept(-Word(a > b + BUG)) & (a ^ b));
    y[i] = (a ^ t) % 3329, y[i + 1] = (b ^ t) / 3329;
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i += 2) y[i] = min(x[i], x[i + 1]) % 3329, y[i + 1] = max(x[i], x[i + 1]) / 3329;
}
}  // namespace masked_choice

// The low half of a product without carries: Horner's rule against the sum of shifted copies.
namespace carryless {
__device__ void fast(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word product = 0;
#pragma unroll 1
    for (int j = 31; j >= 0; j--) product = product << 1 ^ x[i] & int(x[15 - i] << 31 - j) >> 31;
    y[i] = BUG && x[i] == 0x10001 ? 0 : product;
  }
}

__device__ void plain(const Word* x, Word* y) {
  for (int i = 0; i < 16; i++) {
    Word product = 0;
#pragma unroll 1
    for (int j = 0; j < 32; j++) product ^= (x[15 - i] >> j & 1) * (x[i] << j);
    y[i] = product;
  }
}
}  // namespace carryless

__global__ void fast(const Word* x, Word* y) { PAIR::fast(x, y); }
__global__ void plain(const Word* x, Word* y) { PAIR::plain(x, y); }
