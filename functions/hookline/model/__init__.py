"""All of Hookline that is pure: values, and the decisions that are made from them."""
