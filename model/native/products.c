// Takes `tile` over the products from `first` to before `last`. A is [product, row, k], and B is [product, k, column].
// An element of C and of D lies at the sum of its row's place, which is by [product, row], and its column's.

int NAME(const Factor *a, const Factor *b, const Sum *c, const i64 *row_places, const i64 *column_places, Sum *d,
         i64 first, i64 last, i64 rows, i64 columns) {
    Factor right[DEPTH * COLUMNS] ALIGNED;
    Sum before[ROWS * COLUMNS] ALIGNED, after[ROWS * COLUMNS] ALIGNED;
    i64 places[COLUMNS];
    for (i64 left = 0; left < columns; left += COLUMNS)
        for (i64 product = first; product < last; product++) {
            for (int j = 0; j < COLUMNS; j++) {
                i64 column = left + j < columns ? left + j : columns - 1;
                places[j] = column_places[column];
                for (int k = 0; k < DEPTH; k++) right[k * COLUMNS + j] = b[(product * DEPTH + k) * columns + column];
            }
            for (i64 top = product * rows; top < (product + 1) * rows; top += ROWS) {
                for (int i = 0; i < ROWS; i++)
                    for (int j = 0; j < COLUMNS; j++) before[i * COLUMNS + j] = c[row_places[top + i] + places[j]];
                if (tile(a + top * DEPTH, right, before, after)) return 1;
                for (int i = 0; i < ROWS; i++)
                    for (int j = 0; j < COLUMNS; j++) d[row_places[top + i] + places[j]] = after[i * COLUMNS + j];
            }
        }
    return 0;
}
