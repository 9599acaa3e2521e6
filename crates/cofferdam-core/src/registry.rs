/// Declares an enum, its `ALL`, and a method that leads from each variant to its module's definition.
///
/// With all three made from one list, a new variant can't be missing from any.
#[macro_export]
macro_rules! registry {
    (
        $(#[$about:meta])*
        pub enum $name:ident: fn $method:ident() -> $definition:ty {
            $($(#[$about_variant:meta])* $variant:ident => $value:expr,)+
        }
    ) => {
        $(#[$about])*
        pub enum $name {
            $($(#[$about_variant])* $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$(stringify!($variant)),+].len()] = [$(Self::$variant),+];

            pub(crate) fn $method(self) -> &'static $definition {
                match self {
                    $(Self::$variant => &$value,)+
                }
            }
        }
    };
}
