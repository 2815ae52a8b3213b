#import <Foundation/Foundation.h>

@interface NSString (Doubling)
- (int)twice;
@end

@implementation NSString (Doubling)
- (int)twice { return 2 * self.intValue; }
@end

int main(void) { printf("objc %d\n", @"21".twice); }
