//! One-vs-rest ridge regression, solved by the conjugate gradient method. Its cost is linear in
//! the number of examples, where a direct solution's would be cubic.

use super::sparse::SparseVector;

/// The L2 penalty, chosen for rows of length 1. Accuracy changes little between 0.1 and 1.
const PENALTY: f32 = 0.5;
/// Solving stops when the residual is this fraction of its first value, or after `MAX_STEPS`.
const TOLERANCE: f32 = 1e-3;
const MAX_STEPS: usize = 60;
/// This many intents are solved together, one in each SIMD lane, in one pass over the rows.
const LANES: usize = 16;

/// One number for each intent of a block.
type Lanes = [f32; LANES];

/// A training text.
pub struct Row<'a> {
    pub features: &'a SparseVector,
    /// The intent whose target is 1. All other targets are 0.
    pub intent: Option<usize>,
    /// How much an error on this row counts.
    pub sample_weight: f32,
}

/// A linear function for each intent.
pub struct Ridge {
    /// The weights of `LANES` intents in each block.
    blocks: Vec<Weights>,
    intent_count: usize,
}

struct Weights {
    by_column: Vec<Lanes>,
    intercept: Lanes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intercept {
    Fitted,
    Zero,
}

impl Ridge {
    pub fn fit(rows: &[Row], columns: usize, intent_count: usize, intercept: Intercept) -> Self {
        let problem = Problem { rows, columns, intercept };
        let blocks = (0..intent_count).step_by(LANES).map(|first| problem.solve(first)).collect();
        Self { blocks, intent_count }
    }

    /// The value for each intent in turn.
    pub fn predict_all(&self, features: &SparseVector) -> impl Iterator<Item = f32> {
        self.blocks.iter().flat_map(|block| block.apply(features)).take(self.intent_count)
    }

    pub fn predict(&self, features: &SparseVector, intent: usize) -> f32 {
        self.blocks[intent / LANES].apply(features)[intent % LANES]
    }
}

impl Weights {
    fn apply(&self, features: &SparseVector) -> Lanes {
        let mut sum = self.intercept;
        for &(column, value) in &features.0 {
            add_scaled(&mut sum, &self.by_column[column], value);
        }
        sum
    }
}

struct Problem<'a> {
    rows: &'a [Row<'a>],
    columns: usize,
    intercept: Intercept,
}

impl Problem<'_> {
    /// Finds the weights for one block of intents.
    ///
    /// It solves the dual form `(X Xᵀ + penalties) coefficients = targets`, where `X` holds the
    /// rows' features and there is one coefficient for each row.
    fn solve(&self, first_intent: usize) -> Weights {
        let target =
            |row: &Row| each_lane(|lane| f32::from(row.intent == Some(first_intent + lane)));
        let mut residuals: Vec<Lanes> = self.rows.iter().map(target).collect();
        let mut coefficients = vec![[0.0; LANES]; residuals.len()];
        let mut direction = residuals.clone();
        let mut squared_residual = dot(&residuals, &residuals);
        let goal = squared_residual.map(|initial| initial * TOLERANCE * TOLERANCE);

        for _ in 0..MAX_STEPS {
            if squared_residual.iter().zip(&goal).all(|(residual, goal)| residual <= goal) {
                break;
            }
            let product = self.multiply(&direction);
            let step = ratio(squared_residual, dot(&direction, &product));
            for (row, coefficient) in coefficients.iter_mut().enumerate() {
                *coefficient =
                    each_lane(|lane| coefficient[lane] + step[lane] * direction[row][lane]);
                residuals[row] =
                    each_lane(|lane| residuals[row][lane] - step[lane] * product[row][lane]);
            }
            let remaining = dot(&residuals, &residuals);
            let momentum = ratio(remaining, squared_residual);
            for (direction, residual) in direction.iter_mut().zip(&residuals) {
                *direction = each_lane(|lane| residual[lane] + momentum[lane] * direction[lane]);
            }
            squared_residual = remaining;
        }
        self.weights(&coefficients)
    }

    /// Computes `(X Xᵀ + penalties) coefficients` without building the matrix.
    fn multiply(&self, coefficients: &[Lanes]) -> Vec<Lanes> {
        let weights = self.weights(coefficients);
        let product = |(row, coefficient): (&Row, &Lanes)| {
            let mut sum = weights.apply(row.features);
            add_scaled(&mut sum, coefficient, PENALTY / row.sample_weight);
            sum
        };
        self.rows.iter().zip(coefficients).map(product).collect()
    }

    /// Computes `Xᵀ coefficients`, which turns a dual solution into weights.
    fn weights(&self, coefficients: &[Lanes]) -> Weights {
        let mut weights =
            Weights { by_column: vec![[0.0; LANES]; self.columns], intercept: [0.0; LANES] };
        for (row, coefficient) in self.rows.iter().zip(coefficients) {
            for &(column, value) in &row.features.0 {
                add_scaled(&mut weights.by_column[column], coefficient, value);
            }
            if self.intercept == Intercept::Fitted {
                add_scaled(&mut weights.intercept, coefficient, 1.0);
            }
        }
        weights
    }
}

fn each_lane(value: impl FnMut(usize) -> f32) -> Lanes {
    std::array::from_fn(value)
}

fn add_scaled(sum: &mut Lanes, values: &Lanes, factor: f32) {
    // A plain loop: with iterators, an unoptimised build trains several times more slowly.
    let mut lane = 0;
    while lane < LANES {
        sum[lane] += factor * values[lane];
        lane += 1;
    }
}

fn dot(left: &[Lanes], right: &[Lanes]) -> Lanes {
    left.iter()
        .zip(right)
        .fold([0.0; LANES], |sum, (a, b)| each_lane(|lane| sum[lane] + a[lane] * b[lane]))
}

/// Divides lane by lane. A lane that is unused or already solved would divide by zero, and gives 0.
fn ratio(dividend: Lanes, divisor: Lanes) -> Lanes {
    each_lane(|lane| if divisor[lane].is_normal() { dividend[lane] / divisor[lane] } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_closed_form() {
        let (first, second) =
            (SparseVector(vec![(0, 1.0)]), SparseVector(vec![(0, 0.6), (1, 0.8)]));
        let rows = [(&first, Some(17)), (&second, None)].map(|(features, intent)| Row {
            features,
            intent,
            sample_weight: 1.0,
        });
        let ridge = Ridge::fit(&rows, 2, 18, Intercept::Zero);
        // The coefficients are [1.5, -0.6] / 1.89, the first column of the inverse of
        // [[1.5, 0.6], [0.6, 1.5]].
        assert!((ridge.predict(&first, 17) - 1.14 / 1.89).abs() < 1e-5);
        assert!((ridge.predict(&second, 17) - 0.3 / 1.89).abs() < 1e-5);
        assert_eq!(ridge.predict(&first, 1), 0.0);
    }
}
