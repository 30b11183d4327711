// Takes `tile` over the products from `first` to before `last`. A is [product, row, k] and B is [product, k, column],
// with these strides in bytes. An element of C and of D lies at the sum of its row's place, which is by [product, row],
// and its column's.
//
// Columns are taken in the given order, in which each RUN of them are neighbours in C and D and so move as one. A last
// tile that has too few repeats a run.

#define AT(array, i, j, k) *(const Factor *)(array + (i) * array##_strides[0] + (j) * array##_strides[1] + (k) * array##_strides[2])

int NAME(const u8 *a, const i64 *a_strides, const u8 *b, const i64 *b_strides, const Sum *c, const i64 *row_places,
         const i64 *column_places, const i64 *order, Sum *d, i64 first, i64 last, i64 columns) {
    Factor left[DEPTH * ALL_ROWS] ALIGNED, right[DEPTH * COLUMNS] ALIGNED;
    Sum before[ROWS * COLUMNS] ALIGNED, after[ROWS * COLUMNS] ALIGNED;
    i64 places[COLUMNS / RUN];
    for (i64 product = first; product < last; product++) {
        for (int row = 0; row < ALL_ROWS; row++)
            for (int k = 0; k < DEPTH; k++) left[(row / ROWS * DEPTH + k) * ROWS + row % ROWS] = AT(a, product, row, k);
        for (i64 start = 0; start < columns; start += COLUMNS) {
            for (int j = 0; j < COLUMNS; j++) {
                i64 column = order[start + j < columns ? start + j : j % RUN];
                if (j % RUN == 0) places[j / RUN] = column_places[column];
                for (int k = 0; k < DEPTH; k++) right[k * COLUMNS + j] = AT(b, product, k, column);
            }
            for (int top = 0; top < ALL_ROWS; top += ROWS) {
                const i64 *rows = row_places + product * ALL_ROWS + top;
                for (int i = 0; i < ROWS; i++)
                    for (int j = 0; j < COLUMNS; j += RUN)
                        COPY(before + i * COLUMNS + j, c + rows[i] + places[j / RUN], RUN * sizeof(Sum));
                if (tile(left + top * DEPTH, right, before, after)) return 1;
                for (int i = 0; i < ROWS; i++)
                    for (int j = 0; j < COLUMNS; j += RUN)
                        COPY(d + rows[i] + places[j / RUN], after + i * COLUMNS + j, RUN * sizeof(Sum));
            }
        }
    }
    return 0;
}
